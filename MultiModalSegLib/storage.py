"""Outputs that appear whole or not at all, and never in place of an input."""

import errno
import hashlib
import json
import os
import platform
import re
import secrets
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from MultiModalSegLib.messages import FileInUseError, InputError, require

PathLike = str | os.PathLike[str]
RENAME_PATIENCE_SECONDS = 5.0
_DRAFT_PREFIX = ".partial-"
_MACHINE = f"{zlib.crc32(platform.node().encode()):x}"  # tells our drafts from others' on a shared disk
_LONGEST_NAME_PART = 80
_ABANDONED_SECONDS = 24 * 3600
_WINDOWS_IN_USE = (5, 32)  # ERROR_ACCESS_DENIED for an open target, ERROR_SHARING_VIOLATION for a source


class TitledPath(type(Path())):  # type: ignore[misc]  # Path itself can be subclassed from Python 3.12
    """A file that messages call by a title, such as the name of the node that Slicer wrote into it."""

    title = ""

    def __format__(self, spec: str) -> str:
        return format(f"'{self.title}'" if self.title else str(self), spec)


def as_path(path: PathLike, title: str = "") -> Path:
    """Unlike `Path(path)`, this keeps a title."""
    require(
        isinstance(path, str | os.PathLike), f"A path is needed here, but a {type(path).__name__} was given."
    )
    if not title:
        return path if isinstance(path, Path) else Path(path)
    titled = TitledPath(path)
    titled.title = title
    return titled


def one_or_many(given: PathLike | Sequence[PathLike]) -> Sequence[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else given


@contextmanager
def whole_or_nothing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at; it is renamed to `target` if the block succeeds."""
    # Not tempfile's: on Windows its folders are their owner's alone, and so is what is renamed out of them.
    scratch = target.parent / f"{_DRAFT_PREFIX}{_MACHINE}-{os.getpid()}-{secrets.token_hex(3)}"
    try:
        for leftover in filter(_is_abandoned, target.parent.glob(f"{_DRAFT_PREFIX}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield scratch / target.name
            rename(scratch / target.name, target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}.", "Choose another place, or free some space."
        ) from error


def _is_abandoned(draft: Path) -> bool:
    """Whether its writer was killed. On Windows, and for another machine's draft, only its age can tell."""
    with suppress(OSError):
        if os.name == "posix" and (
            owner := re.fullmatch(rf"{_DRAFT_PREFIX}{_MACHINE}-(\d+)-\w+", draft.name)
        ):
            try:
                os.kill(int(owner[1]), 0)  # signal 0 only asks
            except ProcessLookupError:
                return True
        return time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS
    return False


def rename(source: Path, target: Path) -> None:
    """Put a file in place of any old file, or a folder in place of any empty folder.

    Windows refuses while either is open. Virus scanners and backups soon let go, so it is tried again.
    """
    if target.is_dir():
        if not source.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        target.rmdir()  # Windows replaces no folder, not even an empty one
    deadline = time.monotonic() + RENAME_PATIENCE_SECONDS
    while True:
        try:
            source.replace(target)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _WINDOWS_IN_USE:
                raise
            if time.monotonic() >= deadline:
                raise FileInUseError(
                    f"Cannot write {target}: it is open in another program, or read-only.",
                    "Close it there, or allow writing to it.",
                ) from error
        time.sleep(0.05)


def remove_drafts(folder: Path) -> None:
    """Delete what was left anywhere in `folder` by a process that was killed while writing."""
    for leftover in list(folder.rglob(f"{_DRAFT_PREFIX}*")):
        shutil.rmtree(leftover, ignore_errors=True)


def write_json(target: Path, content: Any) -> None:
    with whole_or_nothing(target) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from error


def file_checksum(path: Path, algorithm: str = "sha256") -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}).", "Mend it, or get a fresh copy.") from error


def refuse_to_replace(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Files are compared by identity, so links and other spellings of a path are caught too."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.is_dir():
            raise InputError(f"The output {output} is a folder.", "Give a file's name.")
        if output.exists() and identity(output) in taken:
            raise InputError(f"The output {output} would replace an input.", "Choose another name.")


def safe_file_name(name: str) -> str:
    """A part of a file's name that every system takes."""
    return re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]+', "_", name).strip(" .")[:_LONGEST_NAME_PART]


def require_plain_name(name: str, what: str) -> None:
    require(
        re.fullmatch(r"\w[\w .+-]*", name), f"{name!r} cannot name {what}.", "Use letters, digits and dashes."
    )
