"""Dataclasses for the modules that the session-start hook imports.

Importing `dataclasses`, and all the methods that it compiles for each class, cost the hook a seventh of its time.
A struct compiles only its `__init__`, and is a dataclass with slots to `dataclasses.replace` and `fields`.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, dataclass_transform

_Struct = TypeVar("_Struct")
_NOT_GIVEN: Any = object()


class _Field(NamedTuple):
    default: object = _NOT_GIVEN
    default_factory: Callable[[], object] = _NOT_GIVEN
    init: bool = True


def field(*, default_factory: Callable[[], object] = _NOT_GIVEN, init: bool = True) -> Any:
    return _Field(default_factory=default_factory, init=init)


@dataclass_transform(field_specifiers=(field,))
def struct(*, eq: bool = True, frozen: bool = False) -> Callable[[type[_Struct]], type[_Struct]]:
    """For a class with no base. One that is `frozen` can be hashed, and only the type checker forbids a change."""

    def remade(declared: type[_Struct]) -> type[_Struct]:
        members = {name: value for name, value in vars(declared).items() if name not in ("__dict__", "__weakref__")}
        given = {name: members.pop(name, _NOT_GIVEN) for name in declared.__annotations__}
        fields = {name: value if isinstance(value, _Field) else _Field(value) for name, value in given.items()}
        arguments = tuple(name for name, each in fields.items() if each.init)
        members |= {
            "__slots__": tuple(fields),
            "__match_args__": arguments,
            "__init__": _initializer(declared, fields),
            "__repr__": _shown,
            "__dataclass_fields__": _DataclassFields(fields),
        }
        if eq:
            values = attrgetter("__class__", *arguments)
            members["__eq__"] = lambda self, other: type(other) is type(self) and values(self) == values(other)
            members["__hash__"] = (lambda self: hash(values(self))) if frozen else None
        return type(declared.__name__, (), members)

    return remade


def replace(value: _Struct, /, **changes: object) -> _Struct:
    """As `dataclasses.replace`."""
    return type(value)(**_arguments(value) | changes)


def _arguments(value: Any) -> dict[str, object]:
    return {name: getattr(value, name) for name in value.__match_args__}


def _shown(value: object) -> str:
    return f"{type(value).__name__}({', '.join(f'{name}={each!r}' for name, each in _arguments(value).items())})"


def _initializer(declared: type, fields: dict[str, _Field]) -> object:
    """Compiled, since a loop over the fields would slow the reading of every message."""
    parameters, lines = ["self"], []
    for name, (default, factory, init) in fields.items():
        if not init:
            continue
        if factory is not _NOT_GIVEN:
            parameters.append(f"{name}=_NOT_GIVEN")
            lines.append(f"self.{name} = _fields['{name}'].default_factory() if {name} is _NOT_GIVEN else {name}")
        else:
            parameters.append(name if default is _NOT_GIVEN else f"{name}=_fields['{name}'].default")
            lines.append(f"self.{name} = {name}")
    lines.append("self.__post_init__()" if hasattr(declared, "__post_init__") else "pass")
    scope = {"_fields": fields, "_NOT_GIVEN": _NOT_GIVEN}
    exec(f"def __init__({', '.join(parameters)}): {'; '.join(lines)}", scope)
    return scope["__init__"]


class _DataclassFields:
    """What `dataclasses` asks a class for. It is taken from a real dataclass, which is made on the first asking."""

    def __init__(self, fields: dict[str, _Field]) -> None:
        self._fields = fields

    def __get__(self, instance: object, owner: type) -> object:
        import dataclasses

        declarations = []
        for name, each in self._fields.items():
            options: dict[str, Any] = {key: value for key, value in each._asdict().items() if value is not _NOT_GIVEN}
            declarations.append((name, owner.__annotations__[name], dataclasses.field(**options)))
        found = {each.name: each for each in dataclasses.fields(dataclasses.make_dataclass("Twin", declarations))}
        owner.__dataclass_fields__ = found  # type: ignore[attr-defined]
        return found
