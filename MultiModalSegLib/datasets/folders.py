"""The files below a folder, and inside the ZIP archives there."""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from MultiModalSegLib.io.archives import member_sizes, through_archives
from MultiModalSegLib.io.formats import ending_of, is_dicom
from MultiModalSegLib.messages import InputError


@dataclass
class Listing:
    """Hidden files and what archivers leave are in no listing."""

    files: list[Path] = field(default_factory=list)
    repeated: list[Path] = field(default_factory=list)  # links and archives whose files are listed already
    closed: dict[Path, InputError] = field(default_factory=dict)  # folders and archives that do not open


def image_files(folder: Path) -> list[Path]:
    return [path for path in listing_of(folder).files if ending_of(path.name)]


def dicom_files(folder: Path, deep: bool = True) -> list[Path]:
    return [path for path in listing_of(folder, deep).files if is_dicom(path)]


def listing_of(folder: Path, deep: bool = True) -> Listing:
    """Each folder is listed once, under its own name rather than a link's. No link leads up and out."""
    folder = through_archives(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.", "Check the path.")
    listing, waiting, seen = Listing(), deque([folder]), set(folder.resolve().parents)
    while waiting:
        current = waiting.popleft()
        if current.resolve() in seen:
            listing.repeated.append(current)
            continue
        seen.add(current.resolve())
        try:
            for path in sorted(filter(_is_visible, current.iterdir())):
                if not path.is_dir():
                    listing.files.append(path)
                elif deep and Path(path).is_symlink():
                    waiting.append(path)
                elif deep:
                    waiting.appendleft(path)
        except OSError as error:
            listing.closed[current] = InputError(f"Cannot open {current}: {error.strerror}.", "Allow it.")
    if deep:
        _open_archives(listing)
    listing.files.sort(key=lambda path: path.parts)  # as on Linux; Windows orders paths without case
    return listing


def _open_archives(listing: Listing) -> None:
    """An archive inside another stays a file."""
    archives = [path for path in listing.files if path.suffix.lower() == ".zip" and Path(path).is_file()]
    for archive in archives:
        listing.files.remove(archive)
    plain = list(listing.files)
    for archive in archives:
        try:
            sizes = member_sizes(archive)
        except InputError as error:
            listing.closed[archive] = error
            continue
        members = [
            path for path in sizes if all(map(_is_visible, map(Path, path.relative_to(archive).parts)))
        ]
        if members and _were_unpacked({path: sizes[path] for path in members}, archive, set(plain)):
            listing.repeated.append(archive)
        else:
            listing.files += members or [archive]


def _were_unpacked(sizes: dict[Path, int], archive: Path, plain: set[Path]) -> bool:
    """Whether all of an archive's files lie beside it too, where programs unpack them."""

    def lie_in(folder: Path) -> bool:
        twins = ((folder / path.relative_to(archive), size) for path, size in sizes.items())
        return all(twin in plain and twin.is_file() and twin.stat().st_size == size for twin, size in twins)

    return lie_in(archive.parent) or lie_in(archive.with_suffix(""))


def _is_visible(path: Path) -> bool:
    is_hidden = path.name.startswith((".", "__MACOSX")) or path.name.lower() in ("thumbs.db", "desktop.ini")
    return not is_hidden
