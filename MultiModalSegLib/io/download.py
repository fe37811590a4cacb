"""Fetching a published model's files. Nothing else in the library uses the network."""

from collections.abc import Sequence
from pathlib import Path

import pooch

from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import Reporter

_PATIENCE_SECONDS = 60


def download(base_url: str, files: Sequence[str], folder: Path, reporter: Reporter) -> None:
    require(
        base_url.startswith(("https://", "http://")),
        f"{base_url} is not a web address.",
        option="url",
        example="https://...",
    )
    reporter.notice(Note(f"Downloading from {base_url}"))
    fetch = pooch.HTTPDownloader(timeout=_PATIENCE_SECONDS, chunk_size=2**20)
    for index, name in enumerate(files):
        url = f"{base_url.rstrip('/')}/{name}"
        reporter.progress(f"Downloading {name}", index / len(files))
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            fetch(url, folder / name, None)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot download {url} ({error}).",
                "Check the connection, or fetch the model another way and give its folder.",
            ) from error
