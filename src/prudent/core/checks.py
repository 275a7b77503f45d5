"""Checks of users' values, with the same messages for flags, files and arguments."""

import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Generic, NoReturn, TypeVar

from prudent.core.errors import InputError

MAX_TEXT = 1_000_000  # characters

Part = TypeVar("Part")


def refuse(name: str, expected: str, value: object) -> NoReturn:
    raise InputError(f"{name} must be {expected}, not {reprlib.repr(value)}")


def text(name: str, value: object, most: int = MAX_TEXT) -> str:
    if not isinstance(value, str):
        refuse(name, "a string", value)
    if len(value) > most:
        raise InputError(f"{name} has {len(value):,} characters; the limit is {most:,}")
    return value


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        refuse(name, "true or false", value)
    return value


def items(name: str, value: object, expected: str = "a list") -> tuple[Any, ...]:
    """Return an ordered collection as a tuple. A string is refused, as it would be split up."""
    if isinstance(value, str | bytes | Mapping | set) or not isinstance(value, Iterable):
        refuse(name, expected, value)
    return tuple(value)


def texts(name: str, value: object) -> tuple[str, ...]:
    values = items(name, value, "a list of strings")
    for position, item in enumerate(values):
        if type(item) is not str or len(item) > MAX_TEXT:  # naming each would be slow
            text(f"{name}[{position}]", item)
    return values


def whole(name: str, value: object, low: float, high: float | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        refuse(name, "a whole number", value)
    if int(value) < low:
        refuse(name, f"at least {low}", value)
    if high is not None and int(value) > high:
        refuse(name, f"at most {high:,}", value)
    return int(value)


def number(name: str, value: Any, low: float | None = None, high: float | None = None) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not -1e308 < value < 1e308:
        refuse(name, "a finite number", value)
    if low is not None and float(value) < low:
        refuse(name, f"at least {low:g}", value)
    if high is not None and float(value) > high:
        refuse(name, f"at most {high:g}", value)
    return float(value)


def one_of(kind: str, name: object, known: Collection[str]) -> str:
    if not isinstance(name, str) or name not in known:
        close = get_close_matches(str(name), known, n=1)
        hint = f"did you mean '{close[0]}'? " if close else ""
        raise InputError(f"unknown {kind} {reprlib.repr(name)}; {hint}known: {', '.join(known)}")
    return name


def fields_among(kind: str, value: object, known: Collection[str]) -> dict[str, Any]:
    """Return a mapping if all its keys are known, so that a misspelt option is never ignored."""
    if not isinstance(value, Mapping):
        refuse(f"{kind}s", "an object", value)
    return {one_of(kind, key, known): item for key, item in value.items()}


def encodable(name: str, value: str) -> str:
    """Refuse half of a surrogate pair, which JSON can carry and tokenizers cannot."""
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} holds a broken character (U+{ord(value[error.start]):04X}); remove it"
        ) from None
    return value


class Registry(Generic[Part]):
    """Parts by name: the built-in ones, and plugins from the entry points of `group`."""

    def __init__(
        self,
        kind: str,
        group: str,
        built_in: Mapping[str, Part],
        wrap: Callable[[Any], Part] = lambda plugin: plugin,
    ) -> None:
        self._kind, self._group, self._wrap = kind, group, wrap
        self._parts = dict(built_in)
        self.built_in = dict(built_in)

    def __getitem__(self, name: str) -> Part:
        if not isinstance(name, str) or name not in self._parts:
            self._load(name)
        return self._parts[name]

    def __contains__(self, name: str) -> bool:
        return name in self._parts or name in self.names()

    def names(self) -> list[str]:
        from importlib.metadata import entry_points

        return list(dict.fromkeys([*self._parts, *sorted(entry_points(group=self._group).names)]))

    def _load(self, name: str) -> None:
        from importlib.metadata import entry_points

        one_of(self._kind, name, self.names())
        try:
            self._parts[name] = self._wrap(entry_points(group=self._group)[name].load())
        except Exception as error:
            raise InputError(f"the {self._kind} plugin '{name}' did not load: {error}") from error
