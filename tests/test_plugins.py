"""Each kind of part can be added by one line in its table, or by another package."""

import sys
from importlib import import_module
from pathlib import Path

import pytest

import prudent
from prudent import Belief
from prudent.formats.registry import FORMATS
from prudent.parsing.registry import PARSERS
from prudent.quantifiers.registry import QUANTIFIERS
from prudent.rules.registry import RULES, RuleSpec
from prudent.rules.utilities import UTILITIES, UtilitySpec

PARTS = """
from dataclasses import replace

import numpy as np
import prudent


class SameLength:
    signature, range, symmetric = "same-length", (0, 1), True

    def matrix(self, candidates, samples, prompt=None):
        return np.array([[len(one) == len(other) for other in samples] for one in candidates])


def longest(beliefs, options):
    return [([len(text) for text in belief.texts], "longest") for belief in beliefs]


def meanings(beliefs, responses, tools):
    return [len(set(labels)) for labels in tools.clusters(beliefs)]


class Word:
    def __init__(self, place="-1"):
        self.signature, self.place = f"word:{place}", int(place)

    def parse(self, prompt, texts):
        return [replace(text, answer=text.answer.split()[self.place]) for text in texts]


def bars(file, how):
    for line in file.lines():
        question, *samples = line.removeprefix("|").strip().split("|")
        yield {"question": question, "samples": samples}


MEANINGS = prudent.Quantifier(meanings, "uncertainty")
BARS = prudent.Format("mine", (".bars",), lambda file: file.head.startswith(b"|"), bars)
"""
KINDS = {
    "utilities": (UTILITIES, "SameLength", lambda part: UtilitySpec(lambda *_: part())),
    "rules": (RULES, "longest", RuleSpec),
    "quantifiers": (QUANTIFIERS, "MEANINGS", lambda part: part),
    "parsers": (PARSERS, "Word", lambda part: part),
    "formats": (FORMATS, "BARS", lambda part: part),
}
SAMPLES = ["I say Oslo", "so Lima", "or Lima", "definitely Rome"]


@pytest.fixture(params=["a line", "an entry point"], autouse=True)
def _added(request, cli, monkeypatch):
    Path("my_parts.py").write_text(PARTS)
    Path("rows.bars").write_text(f"|Where?|{'|'.join(SAMPLES)}\n")
    monkeypatch.syspath_prepend(Path.cwd())
    for table, name, line in KINDS.values():
        added = line(getattr(import_module("my_parts"), name))
        more = {"mine": added} if request.param == "a line" else {}
        monkeypatch.setattr(table, "_parts", table._parts | more)
    if request.param == "an entry point":
        Path("plug-1.dist-info").mkdir()
        Path("plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
        points = [f"[prudent.{kind}]\nmine = my_parts:{part[1]}\n" for kind, part in KINDS.items()]
        Path("plug-1.dist-info/entry_points.txt").write_text("".join(points))
    yield
    sys.modules.pop("my_parts")


def test_a_utility(cli):
    [row] = cli("decide", "rows.bars", "--utility", "0.5*mine + 0.5*exact").rows
    assert (row["text"], row["score"]) == ("so Lima", pytest.approx(0.5 / 3))


def test_a_rule(cli):
    assert cli("decide", "rows.bars", "--rule", "mine").rows[0]["text"] == "definitely Rome"


def test_a_quantifier():
    assert prudent.quantify(Belief("q", list("aabc")), "mine", meaning="lexical") == 3


def test_a_parser(cli):
    [row] = cli("answer", "rows.bars", "--extract", "mine", "--meaning", "lexical").rows
    assert (row["answer"], row["alternatives"][0]["share"]) == ("so Lima", 0.5)
    first = prudent.answer(
        Belief("q", SAMPLES), extract="mine:0", meaning="lexical", quantifier="agreement"
    )
    assert first.confidence == 0.25


@pytest.mark.parametrize("name", ["rows.bars", "rows.txt"])
def test_a_format_by_its_suffix_or_its_content(name):
    [belief] = prudent.read_beliefs(Path("rows.bars").rename(name))
    assert (belief.prompt, list(belief.texts)) == ("Where?", SAMPLES)


def test_each_is_listed(cli):
    [listed] = cli("list", "--json").rows
    assert all("mine" in listed[kind] for kind in KINDS)
