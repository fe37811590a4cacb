"""The published models that can be downloaded: those in public.toml, and any that the user lists."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from MultiModalSegLib.data.declaration import builtin_task, declaration_of
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.messages import require
from MultiModalSegLib.models.home import home_folder
from MultiModalSegLib.models.spec import RESEARCH_ONLY, Card, DataCredit
from MultiModalSegLib.schema import parse, read_toml
from MultiModalSegLib.storage import require_plain_name

PUBLIC_FILE = "public.toml"
_OF_ONE_FILE = ("url", "checksum", "size_bytes")  # never taken over by `like`


@dataclass(frozen=True)
class PublicModel:
    """One table of public.toml. With `like = NAME`, a table starts from the keys of an earlier one."""

    name: str
    title: str
    task: str  # a built-in one
    format: Literal["auto3dseg", "monai-bundle"]
    version: str
    url: str  # of a ZIP archive
    publisher: str
    licence: str
    summary: str
    not_validated_on: str
    data: DataCredit
    checksum: str = ""  # "sha1:..." or "sha256:..."; empty where none is published
    size_bytes: int | None = None  # None where it is not published
    rough_size: str = "unknown"
    inputs: tuple[str, ...] = ()  # in the network's order, for a format that does not record it
    wording: str = ""  # one of the task's, for the kind of tumour

    def __post_init__(self) -> None:
        require_plain_name(self.name, "a model")
        require(
            re.fullmatch("|sha1:[0-9a-f]{40}|sha256:[0-9a-f]{64}", self.checksum.lower()),
            "checksum must be sha1: or sha256:, and then its digits.",
        )
        task = builtin_task(self.task)
        require(
            self.format != "auto3dseg" or sorted(self.inputs) == sorted(task.input_names),
            f"inputs must be an order of {', '.join(task.input_names)}.",
        )
        wordings = declaration_of(task).wordings
        require(self.wording in ("", *wordings), f"wording must be one of {', '.join(wordings)}.")

    @property
    def file_name(self) -> str:
        return unquote(PurePosixPath(urlsplit(self.url).path).name)

    @property
    def size_text(self) -> str:
        return megabytes(self.size_bytes) if self.size_bytes else f"{self.rough_size} (not published)"

    @property
    def named_task(self) -> Task:
        """The built-in task in this model's words. Names and values stay, so that results can be compared."""
        task = builtin_task(self.task)
        return declaration_of(task).worded(task, self.wording) if self.wording else task

    @property
    def card(self) -> Card:
        return Card(
            summary=self.summary,
            not_validated_on=self.not_validated_on,
            terms=f"{RESEARCH_ONLY} Licence: {self.licence}. The terms of its data apply too.",
            data=(self.data,),
            training=f"{self.file_name}, version {self.version}, from {self.publisher}. Its cases are not "
            "listed, so scores on public cases may be scores on its training data.",
        )

    def terms(self, size_bytes: int | None = None) -> str:
        """What a user must see before the download. `size_bytes` is what the server says."""
        lines = [
            f"{self.name} {self.version}, from {self.publisher}",
            f"Size: {megabytes(size_bytes) if size_bytes else self.size_text}",
            f"Licence: {self.licence}",
            f"Data: {self.data.name}. Terms: {self.data.terms}",
            f"Checksum: {self.checksum or 'not published, so only damage to the archive can be seen'}",
            f"Address: {self.url}",
        ]
        return "\n".join(lines)


def megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:.{0 if size_bytes >= 1e7 else 1}f} MB"


def public_models() -> dict[str, PublicModel]:
    """By name. A table in the user's own file changes the keys that it gives, or adds a model."""
    tables: dict[str, dict[str, Any]] = {}
    models = {}
    for path in filter(Path.is_file, (Path(__file__).with_name(PUBLIC_FILE), home_folder() / PUBLIC_FILE)):
        for name, table in parse(dict[str, dict[str, Any]], read_toml(path), path).items():
            start = tables.get(name, {})
            if like := str(table.pop("like", "")):
                require(like in tables, f"{path}: {name} is like {like}, which is not listed before it.")
                start = {key: value for key, value in tables[like].items() if key not in _OF_ONE_FILE}
            tables[name] = start | table | {"name": name}
            models[name] = parse(PublicModel, tables[name], f"{path}, [{name}]")
    return models


def public_model(name: str) -> PublicModel | None:
    return next((one for one in public_models().values() if one.name.casefold() == name.casefold()), None)


def published_as(path: Path) -> PublicModel | None:
    """The model whose archive this is, or was unpacked from, by its name. Browsers add "(1)" and the like."""
    for model in public_models().values():
        stem = re.escape(model.file_name.removesuffix(".zip"))
        if stem and re.fullmatch(rf"{stem}( ?\(\d+\)|[ -]\d+)?(\.zip)?", path.name, re.IGNORECASE):
            return model
    return None
