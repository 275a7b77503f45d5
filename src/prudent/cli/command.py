"""Commands whose flags are made from declared settings, with a short help and a full one."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from prudent.cli import messages
from prudent.core import checks
from prudent.core.settings.base import Setting, settings_of
from prudent.core.settings.defaults import TASK_DEFAULTS

_OTHERS = "Options"
_NAMES = {
    **{name: [f"-{name[0]}", f"--{name}"] for name in ("model", "output", "source", "quantifier")},
    **{name: ["-r", "--references"] for name in ("references", "reference")},
    **{name: [f"--{name}/--no-{name}"] for name in ("chat", "cues", "thinking", "grounding")},
    "n": ["-n"],
    "signals": ["--signal"],
    "quantifiers": ["-q", "--quantifier"],
    "translations": ["-t", "--translations"],
    "hedge": ["--style", "--hedge"],
    "columns": ["--column"],
    "ignore_fields": ["--ignore-field"],
    "field_thresholds": ["--field-threshold"],
    "as_json": ["--json"],
    "early_stop": ["--early-stop/--no-early-stop"],
    "diagonal": ["--diagonal/--leave-one-out"],
    "checks": ["--checks/--no-checks"],
    "per_pair": ["--per-pair/--overall"],
    "full": ["--full/--lora"],
}
_MODELS = {
    "judge_": "the judge model",
    "then_": "the cascade's second model",
    "fallback_": "the fallback model",
}
_ESCAPED = ("stop", "template")
_PAIRS = {
    "columns": ("a column setting", "FIELD=NAME, such as prompt=Frage"),
    "field_thresholds": ("--field-threshold", "PATH=SHARE, such as total=0.9"),
    "metadata": ("--metadata", "FIELD=VALUE, such as topic=billing"),
}


class Flag(NamedTuple):
    section: str
    name: str
    setting: Setting


def flags_of(
    section: str, group: Any, *only: str, but: Sequence[str] = (), prefix: str = ""
) -> list[Flag]:
    """Return flags for a group's settings. With a `prefix`, they set another model than -m."""
    declared = settings_of(group)
    if prefix:
        whose = _MODELS[prefix]
        declared = {
            n: s._replace(help=s.help.replace("the model", whose)) for n, s in declared.items()
        }
    return [Flag(section, prefix + n, declared[n]) for n in only or declared if n not in but]


def own_flag(
    name: str, help: str, kind: Any = str, *, section: str = _OTHERS, **declared: Any
) -> list[Flag]:
    """Declare a flag that is not a setting of the library."""
    return [Flag(section, name, Setting(None, help, kind=kind, **declared))]


class Command(click.Command):
    """A command whose callback gets only the flags that were given; the library supplies the rest.

    `--help` shows the flags that `common` names, in that order. `--help-all` adds the rest.
    """

    def __init__(
        self,
        name: str,
        callback: Any,
        takes: Sequence[Flag],
        common: str = "",
        task: str = "answer",
        **rest: Any,
    ) -> None:
        super().__init__(name, callback=partial(self._run, callback), **rest)
        defaults = TASK_DEFAULTS[task]
        self._sections = {_option(flag, defaults): flag.section for flag in takes}
        self._common = common.split()
        help_all = click.Option(
            ["--help-all"],
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=_show_all_help,
            help="Show every option, in groups, and exit.",
        )
        self.params += [*self._sections, help_all]

    def _run(self, callback: Callable[..., None], **values: Any) -> None:
        # How this command spells each setting that a message of the library's names.
        messages.spellings = {option.name: option.opts[-1] for option in self._sections}
        messages.spellings |= {"model": "-m"} if "model" in values else {}
        messages.negations = {o.name: off for o in self._sections for off in o.secondary_opts}
        given = {name: value for name, value in values.items() if value not in (None, ())}
        for name in given.keys() & _PAIRS.keys():
            given[name] = dict(_pair(text, *_PAIRS[name]) for text in given[name])
        if "template" in given:
            given["template"] = _unescape(given["template"])
        if "stop" in given:
            given["stop"] = [*map(_unescape, given["stop"])]
        callback(**given)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {p.name: p for p in self.params if isinstance(p, click.Option)}
        *common, help_all = (options.pop(name) for name in [*self._common, "help_all"])
        sections = {_OTHERS: [*common, *filter(None, [self.get_help_option(ctx)]), help_all]}
        if ctx.meta.get(__name__):
            for option in options.values():
                title = self._sections.get(option, _OTHERS)
                title = "More options" if title == _OTHERS else title
                sections.setdefault(title, []).append(option)
        for title, shown in sections.items():
            with formatter.section(title):
                formatter.write_dl([*filter(None, (o.get_help_record(ctx) for o in shown))])


def command(*takes: Sequence[Flag], **rest: Any) -> Callable[[Callable[..., None]], click.Command]:
    return click.command(cls=Command, takes=[flag for some in takes for flag in some], **rest)


def _show_all_help(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not ctx.resilient_parsing:
        ctx.meta[__name__] = True
        click.echo(ctx.get_help())
        ctx.exit()


def _option(flag: Flag, defaults: dict[str, Any]) -> click.Option:
    name, declared = flag.name, flag.setting
    default, said = defaults.get(name, declared.default), declared.help
    repeats = declared.is_list or declared.kind is dict
    how: dict[str, Any] = {"multiple": repeats, "metavar": declared.metavar}
    if declared.kind is bool:
        how, default = {"is_flag": True, "default": None}, "on" if default else None
    elif declared.kind is not dict:
        how["type"] = click.Path(path_type=Path) if declared.kind is Path else declared.kind
    if name == "ray":
        how |= {"is_flag": False, "flag_value": "local", "metavar": "[ADDRESS]"}
    said += " Can be repeated." * repeats + r" Write \n for a newline." * (name in _ESCAPED)
    if default not in (None, (), {}):
        said += f" Default: {', '.join(default) if isinstance(default, tuple) else default}."
    names = _NAMES.get(name, [f"--{name.replace('_', '-')}"])
    return click.Option([*names, name], help=said, **how)


def _pair(given: str, called: str, form: str) -> tuple[str, str]:
    """Split FIELD=NAME. An empty name, as in "correct=", says that no column is that field."""
    field, equals, name = given.partition("=")
    if not equals:
        checks.refuse(called, form, given)
    return field.strip(), name


def _unescape(text: str) -> str:
    """Read \\n and \\t as a newline and a tab, which are awkward to type in a shell."""
    return re.sub(r"\\([nt\\])", lambda found: {"n": "\n", "t": "\t"}.get(found[1], "\\"), text)
