"""ZIP archives, read in place: a path leads into one as into a folder, as in exam.zip/series2/0001.dcm."""

import errno
import io
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from MultiModalSegLib.messages import InputError, require

MAX_MEMBERS = 500_000
MAX_MEMBER_BYTES = 2**32
MAX_UNPACKED_BYTES = 2**38
DAMAGE = (EOFError, OSError, ValueError, zlib.error, zipfile.BadZipFile)  # what reading packed bytes raises
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python unpacks the others without bounds on memory

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Python 3.11 cannot subclass Path itself

Parts = tuple[str, ...]


class ArchivePath(_SystemPath):
    """A path that can be listed and read inside an archive. A member's `stat` is that of the archive."""

    def _inside(self) -> "tuple[_Archive, Parts] | None":
        file = archive_of(self)
        if file is None:
            return None
        status = file.stat()
        return _archive(file.absolute(), status.st_size, status.st_mtime_ns), self.parts[len(file.parts) :]

    def is_file(self, **options: Any) -> bool:
        inside = self._inside()
        return inside[1] in inside[0].files if inside else Path(self).is_file(**options)

    def is_dir(self, **options: Any) -> bool:
        inside = self._inside()
        return inside[1] in inside[0].folders if inside else Path(self).is_dir(**options)

    def exists(self, **options: Any) -> bool:
        return self.is_file() or self.is_dir()

    def stat(self, **options: Any) -> os.stat_result:
        return (archive_of(self) or Path(self)).stat(**options)

    def iterdir(self) -> Generator["ArchivePath", None, None]:
        inside = self._inside()
        names = inside[0].folders[inside[1]] if inside else [path.name for path in Path(self).iterdir()]
        yield from (self / name for name in names)

    def open(self, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        inside = self._inside()
        if not inside:
            return Path(self).open(mode, *arguments, **options)
        archive, parts = inside
        if mode not in ("r", "rb") or parts not in archive.files:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        try:
            if mode == "rb":
                return archive.reader.open(archive.files[parts])
            content = archive.reader.read(archive.files[parts])
        except DAMAGE as error:
            raise OSError(errno.EIO, str(error)) from error
        return io.TextIOWrapper(io.BytesIO(content), options.get("encoding"))


def archive_of(path: Path) -> Path | None:
    """The archive on disk that a path is, or lies in."""
    if ".zip" not in str(path).lower():
        return None
    candidates = (Path(one) for one in (*reversed(path.parents), path) if one.suffix.lower() == ".zip")
    return next((one for one in candidates if one.is_file()), None)


def through_archives(path: Path) -> Path:
    return ArchivePath(path) if archive_of(path) else path


def member_sizes(file: Path) -> dict[Path, int]:
    """List every file in an archive, with its unpacked bytes."""
    status = file.stat()
    members = _archive(Path(file).absolute(), status.st_size, status.st_mtime_ns).files
    return {ArchivePath(file, *parts): member.file_size for parts, member in members.items()}


@dataclass(frozen=True)
class _Archive:
    reader: zipfile.ZipFile
    files: dict[Parts, zipfile.ZipInfo]
    folders: dict[Parts, set[str]]


@lru_cache(maxsize=16)
def _archive(file: Path, *version: int) -> _Archive:
    try:
        reader = zipfile.ZipFile(cast(IO[bytes], _Reopened(file)))
    except (*DAMAGE, NotImplementedError) as error:
        raise InputError(f"{file} is cut short, damaged or not a ZIP archive.", "Copy it again.") from error
    members = [member for member in reader.infolist() if not member.filename.endswith(("/", "\\"))]
    sizes = [member.file_size for member in members]
    require(
        len(sizes) <= MAX_MEMBERS
        and max(sizes, default=0) <= MAX_MEMBER_BYTES
        and sum(sizes) <= MAX_UNPACKED_BYTES,
        f"{file} is past the limit for an archive: {MAX_MEMBERS:,} files of up to {MAX_MEMBER_BYTES >> 30} "
        f"GiB each, and {MAX_UNPACKED_BYTES >> 30} GiB in all.",
        "Unpack the scans that you need.",
    )
    require(not any(member.flag_bits & 1 for member in members), f"{file} needs a password.", "Unpack it.")
    usual = all(member.compress_type in _METHODS for member in members)
    require(usual, f"{file} is packed by another method than Deflate.", "Unpack it.")
    files = {_safe_parts(member.filename): member for member in members}
    require(len(files) == len(members), f"{file} holds several files of one name.", "Unpack it.")
    folders: dict[Parts, set[str]] = defaultdict(set, {(): set()})
    for parts in files:
        for depth, name in enumerate(parts):
            folders[parts[:depth]].add(name)
    return _Archive(reader, files, dict(folders))


def _safe_parts(name: str) -> Parts:
    """Names become those of cases and so of outputs, and must not lead out of any folder."""
    parts = re.split(r"[/\\]", re.sub(r"[\x00-\x1f\x7f:]", "_", name))
    return tuple(part for part in parts if part.strip(". ")) or ("_",)


class _Reopened(io.RawIOBase):
    """A file that is open only during each read, since Windows lets nobody move or delete an open one."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            offset += self._path.stat().st_size
        elif whence == os.SEEK_CUR:
            offset += self._position
        self._position = max(offset, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content
