"""Named parts such as rules and parsers: ours, and those other packages add."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from prudent.core import checks
from prudent.core.errors import InputError

Part = TypeVar("Part")


class Registry(Generic[Part]):
    """Built-in parts, then the entry points of `group`, which are read only on a miss."""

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

        checks.one_of(self._kind, name, self.names())
        try:
            self._parts[name] = self._wrap(entry_points(group=self._group)[name].load())
        except Exception as error:
            raise InputError(f"the {self._kind} plugin '{name}' did not load: {error}") from error
