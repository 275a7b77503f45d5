"""Commands whose flags come in typed groups: dataclasses, each a section of the help."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import Field, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

import click


def flag(text: str, *names: str, **settings: Any) -> Any:
    """A group's field as a flag, named after the field unless `names` are given."""
    return field(default=None, metadata={"names": names, "settings": {"help": text, **settings}})


def given(*groups: Any) -> dict[str, Any]:
    """The flags of these groups that the user set."""
    found: dict[str, Any] = {}
    for name, value in (item for group in groups for item in vars(group).items()):
        if is_dataclass(value):
            found |= given(value)
        elif value is not None and value != ():
            found[name] = value
    return found


class GroupedCommand(click.Command):
    """Each parameter of the callback that is annotated with a group stands for its flags."""

    def __init__(self, name: str, callback: Callable[..., None], **settings: Any) -> None:
        parameters = inspect.signature(callback).parameters.values()
        self._groups: dict[str, Any] = {
            p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
        }
        self._run = callback
        super().__init__(name, callback=self._regroup, **settings)
        self._section_of: dict[click.Parameter, str] = {}
        for group in self._groups.values():
            self._section_of |= {_option(member): title for title, member in _members(group)}
        self.params += self._section_of

    def _regroup(self, **values: Any) -> None:
        groups = {name: _filled(group, values) for name, group in self._groups.items()}
        self._run(**values, **groups)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (entry := parameter.get_help_record(ctx)):
                sections.setdefault(self._section_of.get(parameter, "Options"), []).append(entry)
        for title, entries in sections.items():
            with formatter.section(title):
                formatter.write_dl(entries)


def _members(group: Any) -> Iterator[tuple[str, Field[Any]]]:
    """Each flag, with its section's title. A group may be made of other groups."""
    for member in fields(group):
        yield from _members(member.type) if is_dataclass(member.type) else [(group.__doc__, member)]


def _filled(group: Any, values: dict[str, Any]) -> Any:
    """The group, its flags taken out of `values`."""
    return group(
        *(
            _filled(m.type, values) if is_dataclass(m.type) else values.pop(m.name)
            for m in fields(group)
        )
    )


def _option(member: Field[Any]) -> click.Option:
    names = member.metadata["names"] or [f"--{member.name.replace('_', '-')}"]
    kind = get_args(member.type)[0]
    settings: dict[str, Any] = {"type": click.Path(path_type=Path) if kind is Path else kind}
    if kind is bool:
        settings = {"is_flag": True, "default": None}
    elif get_origin(kind) is tuple:
        settings = {"multiple": True}
    return click.Option([*names, member.name], **settings | member.metadata["settings"])
