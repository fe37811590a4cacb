"""Dataclasses from TOML and JSON, checked key by key, and back to JSON.

Only the standard library is used: the panels read tasks, recipes and models before anything is installed.
"""

import dataclasses
import json
import math
import tomllib
from functools import cache
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.storage import TitledPath, as_path, read_text

T = TypeVar("T")
_hints = cache(get_type_hints)
_NAMES = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error


def parse(kind: type[T], data: Any, source: object) -> T:
    """Build dataclass `kind` from `data`; an error names `source` and the key."""
    try:
        return _convert(kind, data, "")
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def to_json(content: Any) -> str:
    """One line of ASCII, from which `parse` builds the same dataclasses again."""

    def plain(value: Any) -> Any:
        if isinstance(value, TitledPath):
            return {"path": str(value), "title": value.title}
        if isinstance(value, Path):
            return str(value)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return value.tolist()  # NumPy's numbers

    return json.dumps(content, default=plain)


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or (dataclasses.is_dataclass(value) and type(value) is kind):
        return value
    if origin in (Union, UnionType):  # only `X | None` is used
        (inner,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _convert(inner, value, key)
    if origin is Literal:
        require(value in arguments, f"{key} must be one of {', '.join(arguments)}, not {value!r}.")
        return value
    if kind is Path:
        return as_path(**value) if isinstance(value, dict) else Path(value)
    if origin is list:
        return list(_convert(GenericAlias(tuple, (arguments[0], ...)), value, key))
    if origin is tuple:
        require(isinstance(value, list | tuple), f"{key} must be a list, not {value!r}.")
        kinds = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        require(len(kinds) == len(value), f"{key} must list {len(kinds)} values, not {len(value)}.")
        return tuple(_convert(kinds[i], item, f"{key}[{i}]") for i, item in enumerate(value))
    if origin is dict or dataclasses.is_dataclass(kind):
        require(isinstance(value, dict), f"{key or 'the content'} must be a table, not {value!r}.")
        if origin is dict:
            return {name: _convert(arguments[1], item, f"{key}.{name}") for name, item in value.items()}
        return _convert_dataclass(kind, value, f"{key}." if key else "")
    if kind is float and type(value) is int:
        return float(value)
    require(type(value) is kind, f"{key} must be {_NAMES[kind]}, not {value!r}.")
    require(kind is not float or math.isfinite(value), f"{key} must be finite.")  # JSON cannot store it
    return value


def _convert_dataclass(kind: Any, table: dict[str, Any], prefix: str) -> Any:
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for name in table:
        require(name in fields, f"{prefix}{name} is not a setting.", f"Use one of: {', '.join(fields)}.")
    for name, field in fields.items():
        has_default = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        require(name in table or has_default, f"{prefix}{name} is missing.")
    return kind(**{name: _convert(_hints(kind)[name], item, prefix + name) for name, item in table.items()})
