"""The README and the manual, run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import prudent
from prudent.core.settings.defaults import DEFAULT_JUDGE, DEFAULT_NLI_MODEL, DEFAULT_QUANTIFIER
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.formats import beliefs, opening
from prudent.models import loading
from prudent.quantifiers.registry import QUANTIFIERS
from prudent.utilities.tokens import MAX_POOL_CHARACTERS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("prudent ")]


@pytest.mark.real_model
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) or blocks(page, "python")],
    ids=lambda p: p.name,
)
def test_examples_run(page, cli, small_model, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    if page.name != "README.md":  # which alone pays for the default model
        monkeypatch.setattr(loading, "load", lambda _: small_model)
    for arguments in commands(page):
        result = cli(*arguments)
        assert result.status == 0, result.err
    for code in blocks(page, "python"):
        exec(code, {})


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


@pytest.mark.real_model
def test_the_first_screen_shows_what_its_command_prints(cli):
    shutil.copytree(ROOT / "examples", "examples")
    assert cli(*commands(PAGES[0])[0]).out.split() == blocks(PAGES[0], "text")[0].split()
