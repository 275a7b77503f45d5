"""All that is public, read from the code. As a program it rewrites the two files that record it."""

import inspect
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path

import click

import prudent
from prudent.cli.main import program

ROOT = Path(__file__).parents[2]
REFERENCE, PROMISED = ROOT / "docs/reference.md", ROOT / "tests/promised.txt"
INTERNAL = {
    "ModelId": {"to_dict"},
    "Pipeline": {
        "admit",
        "changed",
        "facts",
        "fitted_to",
        "options",
        "second",
        "supported",
        "tools",
        "with_model",
    },
    "Toolkit": {
        "chosen_reader",
        "compare",
        "comparing",
        "judge",
        "judge_id",
        "judge_source",
        "method",
        "model",
        "nli",
        "nli_model",
        "read",
        "reader",
        "reader_setting",
        "stop",
        "uses_nli",
    },
    "Calibration": {"calibrator", "settings", "sources", "seen", "seal", "has_seen", "from_dict"}
    | {"to_dict", "format_version", "groups", "binding", "levels", "ledger", "sets", "then"},
    "Reader": {"answers"},
    "Sampling": {"reshapes"},
    "Scale": {"is_guess"},
}


def is_public(kind, name):
    return not name.startswith("_") and name not in INTERNAL.get(kind.__name__, ())


def commands(group=program, path="prudent"):
    for name, command in group.commands.items():
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")


def options(command):
    return [param for param in command.params if isinstance(param, click.Option)]


def members(kind):
    found = {name: getattr(kind, name) for name in vars(kind) if is_public(kind, name)}
    return {
        name: value for name, value in found.items() if inspect.isroutine(value) and callable(value)
    }


def attributes(kind):
    own = (
        [field.name for field in fields(kind)]
        if is_dataclass(kind)
        else [*getattr(kind, "_fields", ())]
    )
    own += [
        name for name, value in vars(kind).items() if isinstance(value, property | cached_property)
    ]
    return [name for name in own if is_public(kind, name)]


def parameters(function):
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


def public():
    return {
        name: getattr(prudent, name)
        for name in prudent.__all__
        if name not in ("__version__", "aio")
    }


def promises():
    """A line for each thing that a program may rely on."""
    from prudent.server import schemas

    def called(name, function):
        for place, parameter in enumerate(parameters(function)):
            position = place if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
            yield f"{name}({parameter.name}) {position}"

    for name, value in public().items():
        yield name
        if inspect.isclass(value):
            yield from (f"{name}.{attribute}" for attribute in attributes(value))
            for member, function in members(value).items():
                yield from [f"{name}.{member}", *called(f"{name}.{member}", function)]
        else:
            yield from called(name, value)
    yield from (f"aio.{name}" for name in prudent.aio.__all__)
    for path, command in commands():
        flags = [
            flag for option in options(command) for flag in option.opts + option.secondary_opts
        ]
        yield from [path, *(f"{path} {flag}" for flag in flags)]
    routes = (ROOT / "src/prudent/server/app.py").read_text()
    yield from (
        f"{verb.upper()} {path}" for verb, path in re.findall(r'\bapp\.(\w+)\("(.+?)"', routes)
    )
    for body in (
        schemas.Chat,
        schemas.Responding,
        schemas.Checking,
        schemas.Extras,
        schemas.Deciding,
        schemas.Quantifying,
        schemas.Translations,
    ):
        yield from (f"body {body.__name__}.{field}" for field in body.model_fields)


def reference():
    def cell(text):
        return " ".join(text.split()).replace("|", r"\|").replace("*", r"\*")

    def call(name, function):
        shown = []
        for p in parameters(function):
            if p.kind is p.KEYWORD_ONLY and "*" not in shown:
                shown.append("*")
            shown.append(f"**{p.name}" if p.kind is p.VAR_KEYWORD else p.name)
        return f"`{name}({', '.join(shown)})`"

    def summary(value):
        return cell((inspect.getdoc(value) or "").partition("\n\n")[0])

    lines = ["# Reference", "", "`python -m tests.support.surface` writes this page from the code."]
    lines += [
        "See also `help(prudent.NAME)` and `prudent COMMAND --help-all`.",
        "",
        "## Python",
        "",
    ]
    lines += ["| Name | Is |", "| --- | --- |"]
    for name, value in sorted(public().items(), key=lambda item: inspect.isclass(item[1])):
        if not inspect.isclass(value):
            lines.append(f"| {call(name, value)} | {summary(value)} |")
            continue
        parts = [
            *(f"`{a}`" for a in attributes(value)),
            *(call(*m) for m in members(value).items()),
        ]
        lines.append(f"| `{name}` | {summary(value)} {', '.join(parts)} |")
    lines += [
        "",
        f"`prudent.aio` has these to await: {', '.join(f'`{n}`' for n in prudent.aio.__all__)}.",
    ]
    lines += ["", "## Commands", "", "| Command | Does |", "| --- | --- |"]
    users = {}
    for path, command in commands():
        if not isinstance(command, click.Group):
            lines.append(f"| `{path}` | {cell(command.help.partition(chr(10) * 2)[0])} |")
            for option in options(command):
                key = (", ".join(option.opts + option.secondary_opts), option.help)
                users.setdefault(key, []).append(path.removeprefix("prudent "))
    groups = {}
    for (flags, said), paths in users.items():
        groups.setdefault(", ".join(paths), []).append(f"| `{flags}` | {cell(said)} |")
    for paths, rows in groups.items():
        lines += ["", f"| Flag | In {paths} |", "| --- | --- |", *rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    earlier = PROMISED.read_text().splitlines() if PROMISED.exists() else []
    PROMISED.write_text("".join(f"{line}\n" for line in sorted({*earlier, *promises()})))
