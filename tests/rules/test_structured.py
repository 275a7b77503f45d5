import numpy as np
import pytest

import prudent
from prudent import Belief, InputError, Policy
from prudent.rules.structured import Kinds, best_clusters
from prudent.study.picks import within_gold_kinds
from tests.support.table import Table

ROWS = [
    [1, 0.9, 0.5, 0.1, 0.1],
    [0.9, 1, 0.6, 0.1, 0.1],
    [0.5, 0.6, 1, 0.5, 0.5],
    [0.1, 0.1, 0.5, 1, 0.8],
    [0.1, 0.1, 0.5, 0.8, 1],
]
BELIEF = Belief("q", list("01234"), extra={"kind": list("aaabb")})
BY_FIELD = {"structure": "field:kind"}


def decided(rule="mbr", rows=ROWS, belief=BELIEF, **how):
    return prudent.decide(belief, rule, utility=Table(rows), **how)


def optimality(decision):
    policy = Policy(utility=Table(ROWS))
    options = prudent.Pipeline(policy).options()
    return within_gold_kinds(BELIEF, decision, options, "kind")


def test_the_worked_example():
    plain, cut = decided(), decided("cutoff", cutoff=0.55)
    assert plain.scores == pytest.approx([0.4, 0.425, 0.525, 0.375, 0.375])
    assert cut.scores == pytest.approx([0.225, 0.375, 0.15, 0.2, 0.2])
    assert optimality(plain) == (False, pytest.approx(-0.5))
    assert optimality(cut) == (True, pytest.approx(1))


def test_clusters_rank_by_size_and_then_within():
    decision = decided("structure-clusters", **BY_FIELD)
    assert decision.scores == pytest.approx([0.7, 0.75, 0.55, 0.8, 0.8])
    assert (decision.ranking, decision.clusters) == ((1, 0, 2, 3, 4), (0, 0, 0, 1, 1))
    assert (decision.utility_calls, decision.margin) == (13, pytest.approx(0.05))


def test_weights_divide_by_all_the_others():
    assert decided("structure-weights", **BY_FIELD).scores == pytest.approx(
        [0.35, 0.375, 0.275, 0.2, 0.2]
    )


def test_a_negative_utility_is_not_raised_by_being_cut():
    assert decided("cutoff", np.array(ROWS) - 2, cutoff=-1.45).index == 1


@pytest.mark.parametrize(
    ("rule", "how"),
    [
        ("cutoff", {"cutoff": 0.95}),
        ("structure-clusters", BY_FIELD),
        ("structure-weights", BY_FIELD),
    ],
)
def test_with_nothing_to_go_on_it_says_that_it_is_plain_mbr(rule, how):
    decision = decided(
        rule, belief=Belief("q", list("01234"), extra={"kind": list("abcde")}), **how
    )
    assert decision.scores == pytest.approx(decided().scores)
    assert "plain MBR" in decision.notes[0]


def test_the_silhouette_finds_the_number_of_kinds_or_none():
    random = np.random.default_rng(0)
    points = np.repeat(np.eye(8)[:3], 6, axis=0) + random.normal(0, 0.05, (18, 8))
    labels = best_clusters(points, np.arange(18), 0.5, seed=0)
    assert [len(set(part)) for part in np.split(labels, 3)] == [1, 1, 1] < [len(set(labels))]
    assert not best_clusters(random.normal(size=(18, 8)), np.arange(18), 0.5, seed=0).any()
    for voters in ([0, 1], [0, 0, 0, 0]):
        assert not best_clusters(points, np.array(voters), -1, seed=0).any()


def test_labels_of_samples_cannot_place_other_candidates():
    with pytest.raises(InputError, match="some candidates are none of them"):
        decided(
            "structure-clusters",
            belief=Belief("q", ["0", "1"], candidates=["4"], extra={"kind": [0, 0]}),
            **BY_FIELD,
        )


@pytest.mark.real_model
def test_a_classifier_as_the_source_of_structure():
    moods = ["I love it.", "I love this film.", "I hate it.", "What a joy.", "Dreadful film."]
    source = "classifier:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    decision = prudent.decide(Belief("q", moods), "structure-clusters", structure=source)
    assert decision.clusters == (0, 0, 1, 0, 1)


@pytest.fixture
def opposed(monkeypatch):
    """An embedder that sets 0, 1 and 2 against 3 and 4, so that each likeness is 1 or 0."""

    def kinds_of(belief, texts, *_):
        return Kinds(None, np.array([[1.0 if text < "3" else -1.0, 0] for text in texts]), [])

    monkeypatch.setattr("prudent.rules.structured.kinds_of", kinds_of)
    monkeypatch.setattr("prudent.rules.structured.structure_signature", lambda *_: "opposed")
    return BY_FIELD


def test_by_default_a_vote_counts_by_its_excess_over_the_upper_quartile():
    assert decided("cutoff").scores == pytest.approx([0.075, 0.075, 0, 0.05, 0.05])  # over 0.6
    assert decided("cutoff-published").scores == pytest.approx([0.225, 0.375, 0.15, 0.2, 0.2])


def test_estimated_weights_go_by_the_excess_so_an_offset_changes_nothing(opposed):
    due = np.array([0.4 + 0, 0.4 + 0.1, 0 + 0.1, 0.3, 0.3]) / 4
    for offset in (0, 7):
        found = decided("structure-weights", np.array(ROWS) + offset, **opposed)
        assert found.scores == pytest.approx(due)  # the neutral utility is 0.5
    first = decided("structure-weights-published", **opposed)
    assert first.scores == pytest.approx([0.35, 0.375, 0.275, 0.2, 0.2])


def test_an_estimated_cluster_of_half_the_size_competes(opposed):
    found = decided("structure-clusters", **opposed)
    assert found.scores == pytest.approx([0.7, 0.75, 0.55, 0.8, 0.8])
    assert (found.index, decided("structure-clusters-published", **opposed).index) == (3, 1)
