"""Fetching a public model's archive, once the user has agreed to its terms."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, urlsplit

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.models.public import PublicModel, megabytes, public_model, public_models
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import file_checksum


def find_public(name: str, url: str | None = None) -> PublicModel:
    """`url` is a mirror: the address of the archive, or of a folder that has it."""
    public = public_model(name)
    if public is None:
        raise InputError(f"There is no public model {name}.", f"Use one of: {', '.join(public_models())}.")
    if url and not urlsplit(url).path.lower().endswith(".zip"):
        url = f"{url.rstrip('/')}/{quote(public.file_name)}"
    return replace(public, url=url or public.url)


def download_terms(name: str, url: str | None = None) -> str:
    """A public model's size, licence and address. If no size is published, the server is asked for it."""
    from MultiModalSegLib.io.download import size_on_server

    public = find_public(name, url)
    return public.terms(public.size_bytes or size_on_server(public.url))


def download_folder(name: str) -> Path:
    """Where an unfinished download waits. It lies outside the catalogue."""
    return home_folder() / "downloads" / name


@contextmanager
def downloaded(public: PublicModel, reporter: Reporter) -> Iterator[Path]:
    """Yield the whole archive. It is deleted once it was used or refused, and kept after an interruption."""
    from filelock import FileLock, Timeout

    from MultiModalSegLib.io.download import download

    shown = ""

    def show(have: int, size: int | None) -> None:
        nonlocal shown
        reporter.stop_if_requested()
        stage = f"Downloading {public.name}: {have // 10**6} of {megabytes(size) if size else '? MB'}"
        if stage != shown:
            reporter.progress(shown := stage, have / size if size else 0)

    folder = download_folder(public.name)
    archive = folder / f"{public.name}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder.with_name(f"{folder.name}.lock"), timeout=0):
            download(public.url, archive, show)
            try:
                yield archive
            except InputError:
                shutil.rmtree(folder)
                raise
            shutil.rmtree(folder)
    except Timeout as error:
        raise InputError(f"{public.name} is being downloaded already.", "Wait for that to end.") from error


def require_published(archive: Path, public: PublicModel) -> None:
    """Refuse an archive whose size or checksum is not the one in the catalogue."""
    algorithm, _, digest = public.checksum.lower().partition(":")
    size_fits = public.size_bytes in (None, archive.stat().st_size)
    require(
        size_fits and (not digest or file_checksum(archive, algorithm) == digest),
        f"{archive} is damaged or was altered: its {'checksum' if size_fits else 'size'} is not that of "
        f"{public.name} {public.version}.",
        "Fetch it again.",
        code="checksum",
    )
