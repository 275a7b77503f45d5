"""The short help, the full help, shell completion and the list of parts."""

import re

import click
import pytest
from click.shell_completion import ShellComplete

from prudent.cli.main import program
from tests.support import surface

COMMANDS = {path: c for path, c in surface.commands() if not isinstance(c, click.Group)}


def listed(cli, path, flag):
    """Each entry's first spelling."""
    result = cli(*path.split()[1:], flag)
    assert result.status == 0
    return re.findall(r"^  (-[\w-]+)", result.out.partition("\nOptions:")[2], re.M)


@pytest.mark.parametrize("path", COMMANDS)
def test_help_is_short_and_help_all_shows_every_flag_once(cli, path):
    short, full = listed(cli, path, "--help"), listed(cli, path, "--help-all")
    assert len(short) <= 12
    assert "--help-all" in short
    assert full[: len(short)] == short
    assert sorted(full) == sorted(["-h", *(o.opts[0] for o in surface.options(COMMANDS[path]))])


@pytest.mark.parametrize("path", COMMANDS)
def test_the_flags_of_the_example_are_in_the_short_help(cli, path):
    text = cli(*path.split()[1:], "--help").out
    example, _, options = text.partition("Example:")[2].partition("Options:")
    assert set(re.findall(r" (--?[a-z][\w-]*)", example)) <= set(re.findall(r"-[\w-]+", options))


@pytest.mark.parametrize("path", COMMANDS)
def test_completion_knows_every_flag(path):
    completer = ShellComplete(program, {}, "prudent", "_PRUDENT_COMPLETE")
    offered = {item.value for item in completer.get_completions(path.split()[1:], "-")}
    assert {flag for option in surface.options(COMMANDS[path]) for flag in option.opts} <= offered


def test_defaults_are_shown_whole():
    helps = {o.name: o.help for o in surface.options(COMMANDS["prudent quantify"])}
    assert helps["extract"].endswith("Default: auto.")
    assert helps["quantifiers"].endswith("Default: consensus.")
    assert helps["n"].endswith("Default: 10.")


def test_the_list_shows_each_rule_with_its_own_settings(cli):
    lines = cli("list").out.partition("\nRule ")[2].split("\n\n")[0].splitlines()[1:]
    rules = {name: own for name, *own in map(str.split, lines)}
    assert rules["low-rank"][-2:] == ["--fraction", "--rank"]
    assert rules["majority"] == ["none"]
    assert [name for name, own in rules.items() if "--keep" in own] == ["coarse-to-fine"]
    flags = {flag for o in surface.options(COMMANDS["prudent decide"]) for flag in o.opts}
    assert {flag for own in rules.values() for flag in own} <= {*flags, "none"}
