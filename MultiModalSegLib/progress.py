"""How long-running work tells its caller where it stands."""

from MultiModalSegLib.messages import Note


class Reporter:
    """Receives progress and notices. This base drops them; each interface has a subclass."""

    def progress(self, stage: str, fraction: float) -> None:
        """`fraction` is of the whole job, from 0 to 1."""

    def notice(self, note: Note) -> None:
        """Something that the user should know, though the job goes on."""

    def stop_requested(self) -> bool:
        """For work that must reach a safe point before it stops."""
        return False

    def stop_if_requested(self) -> None:
        if self.stop_requested():
            raise KeyboardInterrupt

    def part(self, start: float, end: float, prefix: str = "") -> "Reporter":
        """A reporter for one step, whose own 0 to 1 fills `start` to `end` of this one."""
        return _Part(self, start, end, prefix)


class _Part(Reporter):
    def __init__(self, whole: Reporter, start: float, end: float, prefix: str) -> None:
        self._whole, self._start, self._span, self._prefix = whole, start, end - start, prefix

    def progress(self, stage: str, fraction: float) -> None:
        self._whole.progress(self._prefix + stage, self._start + self._span * fraction)

    def notice(self, note: Note) -> None:
        self._whole.notice(note.prefixed(self._prefix))

    def stop_requested(self) -> bool:
        return self._whole.stop_requested()


SILENT = Reporter()
