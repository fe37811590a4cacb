"""A folder of outputs that a later run may renew, though never a file that a person has made or changed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from MultiModalSegLib.messages import require
from MultiModalSegLib.storage import (
    file_checksum,
    read_json,
    refuse_to_replace,
    rename,
    whole_or_nothing,
    write_json,
)


@dataclass(frozen=True)
class OwnFolder:
    path: Path
    list_name: str  # of the file in it that holds the checksum of each output
    inputs: Sequence[Path]

    def require_free(self, names: Iterable[str]) -> None:
        """`names` are paths within the folder, with forward slashes."""
        require(
            not self.path.is_file(), f"The output {self.path} is a file, not a folder.", "Choose another."
        )
        files, untouched = [self.path / name for name in names], self._untouched()
        refuse_to_replace(files, self.inputs)
        for file in files:
            require(
                not file.exists() or file in untouched,
                f"{file} is not as MultiModalSeg wrote it, so it is kept.",
                "Choose another output, or delete that file.",
                code="edited-result",
                subject=str(file),
            )

    @contextmanager
    def replaced(self) -> Iterator[Path]:
        """Yield an empty folder. If the block succeeds, its files take the place of the last run's."""
        with whole_or_nothing(self.path / self.list_name) as listing:
            draft = listing.with_name("draft")
            draft.mkdir()
            yield draft
            names = sorted(file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file())
            self.require_free(names)
            checksums = {name: file_checksum(draft / name) for name in names}
            used = {file.resolve() for file in self.inputs}
            for file in self._untouched() - {self.path / name for name in names}:
                if file.resolve() in used:
                    checksums[file.relative_to(self.path).as_posix()] = file_checksum(file)
                else:  # it would pass for a part of this run
                    file.unlink()
            for name in names:
                (self.path / name).parent.mkdir(exist_ok=True)
                rename(draft / name, self.path / name)
            write_json(listing, checksums)

    def _untouched(self) -> set[Path]:
        listing = self.path / self.list_name
        stated = read_json(listing) if listing.is_file() else {}
        files = {self.path / name: checksum for name, checksum in stated.items()}
        root = self.path.resolve()
        return {
            file
            for file, checksum in files.items()
            if file.is_file() and file.resolve().is_relative_to(root) and file_checksum(file) == checksum
        }
