"""Fetching one published file, in as many goes as it takes. Nothing else in the library uses the network."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json, write_json

MAX_DOWNLOAD_BYTES = 2**32
_PATIENCE_SECONDS = 30
_CHUNK_BYTES = 2**16
_AS_STORED = {"Accept-Encoding": "identity"}  # or sizes and ranges would be those of a compressed copy

Progress = Callable[[int, int | None], None]  # the bytes at hand, and the whole size if that is known


@dataclass(frozen=True)
class _Origin:
    """Kept beside a partial file, so that the rest is only ever taken from the same file."""

    url: str
    version: str  # the server's ETag or date; empty if it gives neither
    size_bytes: int | None


def size_on_server(url: str) -> int | None:
    """Ask for the headers alone. None if the server does not say."""
    _require_address(url)
    try:
        response = requests.head(url, headers=_AS_STORED, timeout=_PATIENCE_SECONDS, allow_redirects=True)
    except requests.RequestException as error:
        raise _unreachable(url, error) from error
    return _length(response) if response.ok else None  # some servers refuse HEAD, and still serve the file


def download(url: str, target: Path, progress: Progress) -> None:
    """Complete `target`, which may hold the file's start from an earlier call. It stays if this fails."""
    _require_address(url)
    origin = _origin_of(target, url)
    have = target.stat().st_size if origin else 0
    if origin and have == origin.size_bytes:
        return
    rest = {"Range": f"bytes={have}-", "If-Range": origin.version} if origin and have else {}
    try:
        with requests.get(url, headers=_AS_STORED | rest, stream=True, timeout=_PATIENCE_SECONDS) as response:
            if origin and rest and _is_of_another_file(response, have, origin):
                target.unlink()
                return download(url, target, progress)
            response.raise_for_status()
            if response.status_code == HTTPStatus.OK or not origin:
                target.write_bytes(b"")
                origin = _Origin(url, _version(response), _length(response))
                write_json(_record_of(target), asdict(origin))
            _append(response, target, origin, progress)
    except requests.RequestException as error:
        raise _unreachable(url, error) from error


def _append(response: requests.Response, target: Path, origin: _Origin, progress: Progress) -> None:
    too_large = f"{origin.url} is past the limit for a download, {MAX_DOWNLOAD_BYTES >> 30} GiB."
    require((origin.size_bytes or 0) <= MAX_DOWNLOAD_BYTES, too_large)
    with target.open("ab", buffering=0) as file:  # unbuffered, since Slicer cancels by ending the process
        is_whole = False
        with suppress(requests.RequestException):
            for chunk in response.iter_content(_CHUNK_BYTES):
                require(file.tell() + len(chunk) <= MAX_DOWNLOAD_BYTES, too_large)
                file.write(chunk)
                progress(file.tell(), origin.size_bytes)
            is_whole = origin.size_bytes in (None, file.tell())
    require(
        is_whole,
        f"The download of {origin.url} broke off.",
        "Start it again, and it goes on from there." if origin.version else "Start it again.",
        code="download-cut",
    )


def _origin_of(target: Path, url: str) -> _Origin | None:
    """None unless the file can be continued."""
    with suppress(InputError):
        origin = parse(_Origin, read_json(_record_of(target)), target)
        if target.is_file() and origin.url == url and origin.version:
            return origin
    return None


def _is_of_another_file(response: requests.Response, have: int, origin: _Origin) -> bool:
    """Whether a part was sent that does not continue ours. Not every server heeds If-Range."""
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        return response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    fits = span and int(span[1]) == have and origin.size_bytes in (None, int(span[2]))
    return not fits or _version(response) != origin.version


def _record_of(target: Path) -> Path:
    return target.with_name(f"{target.name}.json")


def _version(response: requests.Response) -> str:
    tag = response.headers.get("ETag", "")
    return tag if tag and not tag.startswith("W/") else response.headers.get("Last-Modified", "")


def _length(response: requests.Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() and "Content-Encoding" not in response.headers else None


def _require_address(url: str) -> None:
    require(
        url.lower().startswith(("https://", "http://")),
        f"{url} is not a web address.",
        option="url",
        example="https://...",
    )


def _unreachable(url: str, error: requests.RequestException) -> InputError:
    match error:
        case requests.HTTPError() if error.response is not None:
            reason = f"the server answers {error.response.status_code} {error.response.reason}"
        case requests.exceptions.SSLError():
            reason = "the server's certificate is not trusted"
        case requests.Timeout() | requests.ConnectionError():
            reason = "the server cannot be reached"
        case _:
            reason = str(error)
    return InputError(
        f"Cannot download {url}: {reason}.",
        "Check the connection, or fetch the file another way and add that.",
        code="download",
        option="file",
        example="FILE.zip",
    )
