import itertools
import re
from pathlib import Path

import pytest
import torch

import prudent
from prudent.core.settings.files import Input
from prudent.formats.files import read_examples
from prudent.tune import structure
from tests.support.files import write_jsonl

FORMS = {
    "question": "Do you have any {}?",
    "offer": "Let me get you some {}.",
    "statement": "The {} was good.",
}
THINGS = [
    *("tea", "rice", "soup", "bread", "milk", "cake", "fish", "juice"),
    *("wine", "salt", "jam", "corn", "ham", "pie", "oil", "eggs"),
]


def test_the_loss_is_torchs_over_every_triplet():
    vectors = torch.nn.functional.normalize(
        torch.randn(6, 3, generator=torch.Generator().manual_seed(0)), dim=1
    )
    labels = [0, 0, 0, 1, 1, 2]
    triplets = [
        (a, p, n)
        for a, p, n in itertools.permutations(range(6), 3)
        if labels[a] == labels[p] != labels[n]
    ]
    due = torch.nn.functional.triplet_margin_with_distance_loss(
        *vectors[torch.tensor(triplets).T],
        distance_function=lambda a, b: -(a * b).sum(1),
        margin=0.5,
    )
    assert structure.triplet_loss(vectors, torch.tensor(labels)).item() == pytest.approx(
        float(due), abs=1e-6
    )


def test_examples_from_a_table_and_from_turns(tmp_path):
    (tmp_path / "a.csv").write_text("Text;Act\nHi;inform\nWhy?;question\n")
    write_jsonl(
        tmp_path / "a.jsonl",
        [
            {"prompt": "x", "turns": [{"text": "Hi", "act": "inform"}]},
            {"text": "Why?", "act": "question"},
        ],
    )
    for name in ("a.csv", "a.jsonl"):
        assert read_examples(Input(path=str(tmp_path / name))) == [
            ("Hi", "inform", 1),
            ("Why?", "question", 2),
        ]


def test_bad_input(cli):
    write_jsonl("in.jsonl", [{"text": "x", "label": "a"}] * 5)
    assert "two labels" in cli("tune", "structure", "in.jsonl", "-o", "out").error
    assert (
        "line 1: there is no 'text' with a 'mood'"
        in cli("tune", "structure", "in.jsonl", "-o", "out", "--label", "mood").error
    )
    assert "not a structure of Prudent's" in cli("tune", "structure", "in.jsonl", "-o", ".").error


@pytest.mark.real_model
def test_tuning_turns_topics_into_kinds_and_a_failure_keeps_the_old_model(cli, monkeypatch):
    write_jsonl(
        "in.jsonl",
        [
            {"text": form.format(thing), "label": kind}
            for thing in THINGS
            for kind, form in FORMS.items()
        ],
    )
    flags = ["tune", "structure", "in.jsonl", "-o", "kinds", "--epochs", 5, "--batch-size", 12]
    assert re.search(r"accuracy after 1\.000", cli(*flags).out)
    pool = prudent.Belief(
        "q", [form.format(t) for form in FORMS.values() for t in ("coffee", "tyres", "music")]
    )
    tuned, untuned = (
        prudent.decide(pool, "structure-clusters", structure=name).clusters
        for name in (str(Path("kinds").resolve()), structure.StructureSettings.model)
    )
    assert tuned == (0, 0, 0, 1, 1, 1, 2, 2, 2) != untuned
    by_label = prudent.decide(
        pool, "structure-clusters", structure=f"classifier:{Path('kinds').resolve()}"
    )
    assert by_label.clusters == tuned

    weights = Path("kinds/model.safetensors").read_bytes()
    monkeypatch.setattr(structure, "_MARGIN", float("nan"))
    assert "the loss is not a number" in cli(*flags).error
    assert Path("kinds/model.safetensors").read_bytes() == weights
