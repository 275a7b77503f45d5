"""Token alignment, and the two built-in metrics."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import prudent
from prudent import Belief, Policy
from prudent.metric.alignment import ALIGNMENT_COUNT, alignment_cues
from prudent.metric.encoder import LayerEncoder
from prudent.metric.loading import folder_of
from tests.support.translations import scored

STORED = Path(__file__).parents[1] / "formats/stored"
SOURCE = "Orașul a fost fondat în secolul al XIV-lea de negustori veniți din nord."
GOOD = "The city was founded in the 14th century by merchants who came from the north."
BAD = "The city was was was a cheese of the cheese in the kitchen."


def test_a_source_token_with_no_match_shows_on_the_sources_side_alone():
    alike = np.pad([[0.8, 0.1], [0.1, 0.2], [0.0, 0.6]], 1, constant_values=0.99)
    cues = alignment_cues(alike[None])
    of_source, of_translation = cues[2:25], cues[25:48]
    assert of_source[[0, 2, 6]] == pytest.approx([1.6 / 3, 0.2, 1.4 / 3])  # mean, least, mutual
    assert of_translation[[0, 2, 6]] == pytest.approx([0.7, 0.6, 0.7])
    assert cues[48:] == pytest.approx(np.log([3, 2, 2 / 3]))


@pytest.mark.parametrize("depth", [None, 1])
def test_pairs_that_are_encoded_together_get_the_cues_that_each_has_alone(encoder, depth):
    pairs = [*((row.src, row.mt) for row in scored(6)), ("a", ""), ("a", "b")]
    network = transformers.AutoModel.from_pretrained(encoder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)

    @torch.no_grad()
    def units(text):
        states = network(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        chosen = [0, 0, 1, 1, 1] if depth else [0, 1, 1, 2, 2]
        return torch.nn.functional.normalize(torch.cat(states.hidden_states)[chosen], dim=-1)

    expected = np.array([alignment_cues((units(s) @ units(t).mT).numpy()) for s, t in pairs])
    assert expected.shape == (8, ALIGNMENT_COUNT)
    loaded = LayerEncoder.load(encoder, "cpu", None, depth=depth)
    for loaded.keeps_on_disk in (False, True, True):
        assert loaded.alignments_of(pairs).numpy() == pytest.approx(expected, abs=1e-4)


def test_a_metric_that_learned_from_paragraphs_scores_them_whole(encoder):
    paragraph = (
        "A b c d e f g h a bad. Bad c d e f g h a bad.",
        "D a b c d a b c d bad. Bad a b c d a b c bad.",
    )
    rows = [
        (f"{paragraph[0]} G a b {row.id}.", f"{paragraph[1]} A {row.mt}.") for row in scored(60)
    ]
    rows = [prudent.Segment(*texts, score=number % 7) for number, texts in enumerate(rows)]
    for learned, is_parted in ((rows, False), (scored(60), True)):
        metric = prudent.train_metric(learned, encoder=encoder, reference_free=True, epochs=1)
        assert (metric.score([paragraph])[0].weakest is not None) == is_parted


@pytest.mark.parametrize(
    ("form", "named"),
    [
        ("comet", "comet:{}"),
        ("comet:default@1.5", "comet:{}@1.5"),
        ("0.5*chrf + 2*comet", "0.5*chrf + 2*comet:{}"),
        ("comet:my-comet", "comet:my-comet"),
    ],
)
def test_a_policy_keeps_the_metric_that_was_the_default_when_it_was_made(tmp_path, form, named):
    Policy(rule="mbr", utility=form).save(path := tmp_path / "policy.json")
    assert Policy.load(path).utility == named.format("labse-align")
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"utility": form, "format_version": 3})
    )
    assert Policy.load(path).utility == named.format("minilm")


@pytest.mark.real_model
def test_minilm_gives_the_scores_and_the_certificate_of_62d6b9b():
    [found] = prudent.load_metric("minilm").score([(SOURCE, GOOD)], lp="ro-en")
    assert (found.score, found.sigma, found.high) == pytest.approx(
        (0.63773, 0.43584, 1.30460), abs=1e-4
    )
    policy = Policy.load(STORED / "policy-1-comet.json")
    answer = prudent.answer(Belief(SOURCE, [GOOD, BAD, GOOD, GOOD]), policy=policy)
    assert (answer.answer, answer.certified) == (GOOD, True)


@pytest.mark.real_model
def test_the_default_metric_prefers_the_right_translation():
    worse = [BAD, GOOD.replace(" from the north", ""), GOOD.replace("merchants", "soldiers")]
    metric = prudent.load_metric()
    right, *wrong = metric.score([(SOURCE, text) for text in (GOOD, *worse)], lp="ro-en")
    assert right.score > max(wrong[0].high, *(row.score for row in wrong))
    assert right.guaranteed
    [alone] = metric.score([(SOURCE, GOOD)], lp="fr-en")
    assert not alone.guaranteed
    assert alone.score == pytest.approx(right.score, abs=1e-3)
    assert prudent.decide(Belief(SOURCE, [BAD, GOOD, BAD]), utility="comet").index == 1
    assert sum(path.stat().st_size for path in folder_of(None).iterdir()) < 5_000_000
