"""The README and the manual, run as they are written."""

import io
import re
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import click
import pytest

import prudent
from prudent.cli.main import program
from prudent.core.settings.defaults import DEFAULT_JUDGE, DEFAULT_NLI_MODEL, DEFAULT_QUANTIFIER
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.formats import beliefs, opening
from prudent.models import loading
from prudent.quantifiers.registry import QUANTIFIERS
from prudent.utilities.tokens import MAX_POOL_CHARACTERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDES = [PAGES[0], *sorted(ROOT.glob("docs/guides/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("prudent ")]


@pytest.mark.real_model
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in GUIDES and (commands(page) or blocks(page, "python"))],
    ids=lambda p: p.name,
)
def test_examples_run(page, cli, small_model, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(loading, "load", lambda _: small_model)
    for arguments in commands(page):
        result = cli(*arguments)
        assert result.status == 0, result.err
    for code in blocks(page, "python"):
        exec(code, {})


@pytest.mark.real_model
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_shows_what_its_steps_print(page, cli, small_model, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(loading, "load", lambda _: small_model)
    steps = r"```(console|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?"
    for kind, code, shown in re.findall(steps, page.read_text("utf-8"), re.DOTALL):
        if kind == "python":
            with redirect_stdout(printed := io.StringIO()):
                exec(code, {})
            assert printed.getvalue() == shown
            continue
        for line, said in re.findall(r"^\$ prudent (.*)\n((?:[^$].*\n)*)", code, re.M):
            result = cli(*shlex.split(line))
            assert result.status == 0, result.err
            assert said in result.out + result.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_has_the_flags_that_it_is_given(page):
    """Also those that need the reader's own files or endpoint, and so are not run."""
    text = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"(?:^|^\$ |`)prudent ([a-z][^`\n#]*)", text, re.M):
        command, words = program, line.split()
        while words and isinstance(command, click.Group) and words[0] != "--help":
            command = command.commands[words.pop(0)]
        known = {flag for own in command.params for flag in (*own.opts, *own.secondary_opts)}
        given = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
        assert given <= known | {"--help", "--help-all"}, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (name or page.name)).read_text("utf-8", "replace")
        headings = [
            re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in re.findall("#+ (.*)", text)
        ]
        assert not anchor or anchor in headings


def test_stated_defaults_and_limits_are_the_real_ones():
    policy = prudent.Policy()
    asking = (ROOT / "docs/asking.md").read_text("utf-8")
    for default in (
        loading.DEFAULT_MODEL,
        DEFAULT_NLI_MODEL,
        policy.sampling.template.replace("\n", r"\n"),
        f"{policy.sampling.n}, ancestral, up to {policy.sampling.max_tokens} tokens",
        f"{policy.rule.upper()} with {policy.utility.upper()}",
        f"| Confidence | `{policy.quantifier}`",
    ):
        assert default in asking
    listed = (ROOT / "docs/quantifiers.md").read_text("utf-8")
    assert f"`{DEFAULT_QUANTIFIER}` (default)" in listed
    assert all(f"`{name}`" in listed for name in QUANTIFIERS.names())
    assert f"`{DEFAULT_JUDGE}` (default)" in (ROOT / "docs/evaluating.md").read_text("utf-8")
    files = (ROOT / "docs/files.md").read_text("utf-8")
    for limit in (opening.MAX_LINE, beliefs.MAX_NESTING, MAX_SAMPLES, MAX_POOL_CHARACTERS):
        assert f"| {limit:,} " in files


def test_every_public_name_exists_and_is_described():
    for name in set(prudent.__all__) - {"__version__"}:
        said = getattr(prudent, name).__doc__ or ""
        assert said.strip()
        assert not said.lstrip().startswith((f"{name}(", "Attributes:")), "a dataclass's own"
