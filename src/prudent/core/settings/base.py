"""Declaring a setting. Its checks, flag, help and reference entry all come from that one line."""

import os
from collections.abc import Collection
from dataclasses import field, fields
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, Union, get_args, get_origin

from prudent.core import checks

Own: TypeAlias = Any
"""In a setting's type: an object of the user's, which whoever uses it checks."""

Group = TypeVar("Group", bound="Settings")


class Setting(NamedTuple):
    """The declaration of one setting.

    Attributes:
        called: The name to use in messages, if the field's name would be unclear.
        certifies: Whether a change to it voids a certificate.
        kind: Its type, or for a list that of an item. This and the rest are read from the class.
    """

    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    choices: Collection[str] = ()
    called: str | None = None
    metavar: str | None = None
    certifies: bool = True
    kind: Any = str
    is_list: bool = False
    also: tuple[Any, ...] = ()

    def checked(self, name: str, value: Any) -> Any:
        is_own = Own in self.also and not isinstance(value, str | os.PathLike)
        if is_own or (value is None and NoneType in self.also):
            return value
        if not self.is_list or (str in self.also and isinstance(value, str)):
            return self._item(name, value)
        items = checks.items(f"`{name}`", value, "a list" + " of strings" * (self.kind is str))
        return tuple(self._item(name, item) for item in items)

    def _item(self, name: str, value: Any) -> Any:
        said = self.called or f"`{name}`"
        if self.choices:
            return checks.one_of(self.called or name, value, self.choices)
        if self.kind is bool:
            return checks.flag(said, value)
        if self.kind is int:
            return checks.whole(said, value, self.low or 0, self.high)
        if self.kind is float:
            return checks.number(said, value, self.low, self.high)
        if self.kind is dict:
            return value
        text = checks.text(said, os.fspath(value) if isinstance(value, os.PathLike) else value)
        return Path(text) if self.kind is Path else text


def setting(default: Any, help: str, **declared: Any) -> Any:
    """Declare a field of a `Settings` dataclass. `declared` holds other fields of `Setting`."""
    if choices := declared.get("choices"):
        help = f"{help} One of: {', '.join(choices)}."
    metadata = {"setting": Setting(default, help, **declared)}
    if default == {}:
        return field(default_factory=dict, hash=False, metadata=metadata)
    return field(default=default, metadata=metadata)


class Settings:
    """A frozen dataclass that checks its `setting`s, and describes them in its docstring."""

    def __init_subclass__(cls) -> None:
        own = {n: f.metadata for n, f in vars(cls).items() if hasattr(f, "metadata")}
        lines = [f"        {n}: {m['setting'].help}\n" for n, m in own.items() if "setting" in m]
        inherited = (cls.__mro__[1].__doc__ or "").partition("Attributes:\n")[2].rstrip(" ")
        described = inherited + "".join(lines)
        cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n\n    Attributes:\n{described}    "

    def __post_init__(self) -> None:
        values = vars(self)
        for name, declared in settings_of(type(self)).items():  # type: ignore[arg-type]
            if values[name] is not declared.default:
                values[name] = declared.checked(name, values[name])


@cache
def settings_of(group: Any) -> dict[str, Setting]:
    found = {}
    for member in fields(group):
        if "setting" in member.metadata:
            is_union = get_origin(member.type) in (Union, UnionType)
            kind, *also = get_args(member.type) if is_union else [member.type]
            is_list = get_origin(kind) is tuple
            kind = get_args(kind)[0] if is_list else get_origin(kind) or kind
            read = {"kind": kind, "is_list": is_list, "also": tuple(also)}
            found[member.name] = member.metadata["setting"]._replace(**read)
    return found


def taken(group: Any, settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Remove the settings that belong to a group from `settings`, and return them."""
    return {n: settings.pop(prefix + n) for n in settings_of(group) if prefix + n in settings}


def taken_for(group: type[Group], settings: dict[str, Any]) -> Group:
    return group(**taken(group, settings))
