"""PyQt5 objects behind the rules of PythonQt, the bindings that Slicer uses.

- A property hides its getter, and is set by assignment.
- A class of Slicer or CTK offers only its properties, signals and the names in its `INVOKABLE`.
- A wrapped object takes no new attributes.
- A signal fills every parameter of its callback that it can, defaulted ones too.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any

from PyQt5 import QtCore, sip


def wrap(value: Any) -> Any:
    if isinstance(value, sip.simplewrapper):
        return Wrapped(value)
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return value


def unwrap(value: Any) -> Any:
    """The PyQt5 object itself, through which a test acts as the user."""
    return value._target if isinstance(value, Wrapped) else value


def _call(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


def _slot(callback: Callable[..., Any]) -> Callable[..., None]:
    parameters = inspect.signature(callback).parameters.values()
    takes_all = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    count = None if takes_all else sum(p.kind is not p.KEYWORD_ONLY for p in parameters)

    def slot(*arguments: Any) -> None:
        callback(*map(wrap, arguments[:count]))

    return slot


def _property(target: Any, name: str) -> QtCore.QMetaProperty | None:
    if not isinstance(target, QtCore.QObject):
        return None
    index = target.metaObject().indexOfProperty(name)
    return target.metaObject().property(index) if index >= 0 else None


def _is_reachable(target: Any, name: str) -> bool:
    stock = next(c for c in type(target).__mro__ if c.__module__.startswith("PyQt5"))
    return hasattr(stock, name) or name in getattr(target, "INVOKABLE", ())


class Wrapped:
    _target: Any

    def __init__(self, target: Any) -> None:
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name: str) -> Any:
        target = self._target
        if name == "name" and isinstance(target, QtCore.QObject):
            return target.objectName()
        if _property(target, name) is not None:
            return wrap(target.property(name))
        if not _is_reachable(target, name):
            raise AttributeError(f"{type(target).__name__} has no attribute named '{name}' in PythonQt")
        member = getattr(target, name)
        if isinstance(member, QtCore.pyqtBoundSignal):
            raise AttributeError(f"Connect by signature, as in connect('{name}()', ...), to fix the overload")
        return _call(member) if callable(member) else member

    def __setattr__(self, name: str, value: Any) -> None:
        found = _property(self._target, name)
        if found is None or not found.write(self._target, unwrap(value)):
            raise AttributeError(f"Cannot set '{name}' of {type(self._target).__name__} to {value!r}")

    def __eq__(self, other: object) -> bool:
        return self._target is unwrap(other)

    def __hash__(self) -> int:
        return id(self._target)

    def connect(self, signature: str, callback: Callable[..., Any]) -> None:
        known = re.sub(r"vtk\w+\*", "PyQt_PyObject", signature)
        if self._target.metaObject().indexOfSignal(known) < 0:
            raise AttributeError(f"{type(self._target).__name__} has no signal {signature}")
        name, types = signature.rstrip(")").split("(")
        count = len(types.split(",")) if types else 0
        slot = _slot(callback)
        connection = getattr(self._target, name).connect(lambda *arguments: slot(*arguments[:count]))
        vars(self._target).setdefault("_connections", {})[signature, callback] = connection

    def disconnect(self, signature: str, callback: Callable[..., Any]) -> bool:
        connection = vars(self._target).get("_connections", {}).pop((signature, callback), None)
        return connection is not None and QtCore.QObject.disconnect(connection)


class WrappedClass:
    """Makes wrapped instances, and passes on enums and static functions."""

    def __init__(self, target: type) -> None:
        self._target = target

    def __call__(self, *arguments: Any) -> Any:
        return _call(self._target)(*arguments)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._target, name)
        if isinstance(member, type):
            raise AttributeError(f"Enums are unscoped in PythonQt: leave out '{name}'")
        return _call(member) if callable(member) else member
