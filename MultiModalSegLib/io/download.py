"""Fetching a published model's files. Nothing else in the library uses the network."""

from collections.abc import Sequence
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.request import urlopen

from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import Reporter

_PATIENCE_SECONDS = 60
_CHUNK_BYTES = 2**20


def download(base_url: str, files: Sequence[str], folder: Path, reporter: Reporter) -> None:
    require(base_url.startswith(("https://", "http://")), f"{base_url} is not a web address.", "Check --url.")
    reporter.notice(Note(f"Downloading from {base_url}"))
    for index, name in enumerate(files):
        url = f"{base_url.rstrip('/')}/{name}"
        try:
            _fetch(url, folder / name, reporter.part(index / len(files), (index + 1) / len(files)))
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(
                f"Cannot download {url} ({getattr(error, 'reason', error)}).",
                "Check the connection, or fetch the model another way and give its folder.",
            ) from error


def _fetch(url: str, target: Path, reporter: Reporter) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with urlopen(url, timeout=_PATIENCE_SECONDS) as response, target.open("wb") as file:
        size = int(response.headers.get("Content-Length", 0))
        while chunk := response.read(_CHUNK_BYTES):
            file.write(chunk)
            reporter.progress(f"Downloading {target.name}", file.tell() / size if size else 0)
        if file.tell() < size:
            raise IncompleteRead(b"", size - file.tell())
