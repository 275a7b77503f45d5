import math

import numpy as np
import pytest
from fastchrf import aggregate_chrf
from hypothesis import given, settings
from hypothesis import strategies as st

import prudent
from prudent import Belief, InputError, Sample
from tests.support.files import sentences
from tests.support.table import Table

ELMO = ["Elmo did it.", "Elmo did it.", "It was Elmo.", "Oscar did it."]
POOL = st.lists(
    st.sampled_from(["", "ab", "abc", "b a", "cab ab", "ba cb"]), min_size=1, max_size=20
)
LIMITS = {
    "mbr": {"budget": 36},
    "n-by-s": {"subset": 20},
    "coarse-to-fine": {"keep": 6, "coarse": "exact"},
    "pruning": {"alpha": 1},
    "centroids": {"centroids": 6},
    "medoids": {"centroids": 6},
    "low-rank": {"fraction": 1},
    "cutoff": {"cutoff": 0},
}
CHEAP = [
    ("mbr", {"budget": 1800}),
    ("n-by-s", {"subset": 12}),
    ("pruning", {}),
    ("low-rank", {"rank": 2}),
    ("medoids", {}),
    ("coarse-to-fine", {"coarse": "exact"}),
]


def graded(seed, size=120):
    """Some candidates are better than others, some samples kinder, and the rest is noise."""
    random = np.random.default_rng(seed)
    merit = random.normal(0, 0.1, size)
    scores = 0.5 + merit[:, None] + merit + random.normal(0, 0.03, (size, size))
    np.fill_diagonal(scores, 1)
    return Belief("q", [*map(str, range(size))]), Table(scores)


@pytest.mark.parametrize("rule", LIMITS)
@settings(max_examples=25)
@given(pool=POOL, form=st.sampled_from(["leave-one-out", "diagonal", "apart", "model"]))
def test_at_its_limit_each_is_exact_mbr(rule, pool, form):
    samples = [Sample(text, logprob=-len(text) / 2) for text in pool]
    belief = Belief("q", samples, candidates=["ab", "c", "ab"] if form == "apart" else None)
    how = {"diagonal": form == "diagonal", "weights": "model" if form == "model" else "count"}
    due = prudent.decide(belief, **how)
    found = prudent.decide(belief, rule, **how, **LIMITS[rule])
    assert found.index == due.index
    assert found.scores == pytest.approx(due.scores)


@pytest.mark.parametrize(("rule", "how"), CHEAP)
def test_the_calls_reported_are_those_made_and_no_pair_is_scored_twice(rule, how):
    belief, table = graded(0)
    decision = prudent.decide(belief, rule, utility=table, **how)
    assert decision.utility_calls == table.pairs == len(set(table.asked)) < 120 * 120 / 5
    assert prudent.decide([graded(1)[0], belief], rule, utility=table, **how)[1] == decision


@pytest.mark.parametrize(("rule", "how"), CHEAP[:5])
def test_each_keeps_most_of_the_gain(rule, how):
    kept = []
    for seed in range(5):
        belief, table = graded(seed)
        exact = np.array(prudent.decide(belief, utility=table).scores)
        pick = prudent.decide(belief, rule, utility=table, **how).index
        kept.append((exact[pick] - exact.mean()) / (exact.max() - exact.mean()))
    assert np.mean(kept) > (0.99 if rule in ("mbr", "pruning") else 0.8)


@given(size=st.integers(1, 60), copies=st.integers(1, 3), budget=st.integers(10, 4000))
def test_a_budget_is_never_exceeded_and_is_exact_when_it_fits(size, copies, budget):
    belief, table = graded(0, size)
    belief = Belief("q", belief.texts * copies)
    decision = prudent.decide(belief, utility=table, budget=budget)
    assert decision.utility_calls == table.pairs <= budget
    assert ("halving" in decision.signature) == (size * size > budget)


def test_a_finalist_outranks_a_higher_score_from_an_early_round():
    pool = sentences(60)
    decision = prudent.decide(Belief("q", pool), "coarse-to-fine", utility="bleu", keep=5)
    by_chrf = prudent.decide(Belief("q", pool)).ranking
    assert set(decision.ranking[:5]) == set(by_chrf[:5])
    assert decision.ranking[5:] == by_chrf[5:]
    assert decision.scores.count(None) == 55


def test_the_aggregated_worked_example():
    due = [64.666138, 64.666138, 36.759303, 49.335834]
    decision = prudent.decide(Belief("q", ELMO), "aggregate")
    assert (decision.scores, decision.utility_calls) == (pytest.approx(due), 3)
    assert prudent.decide(Belief("q", ELMO), "centroids", centroids=1).scores == pytest.approx(due)


def test_aggregation_equals_fastchrf():
    pool = sentences(40)
    assert prudent.decide(Belief("q", pool), "aggregate").scores == pytest.approx(
        aggregate_chrf([pool], [pool])[0], abs=1e-4
    )


@pytest.mark.parametrize("utility", ["bleu", "rouge-2", "chrf++"])
def test_aggregating_one_sample_is_exact(utility):
    belief = Belief("q", ELMO[:1] * 2, candidates=[*ELMO, ""])
    assert prudent.decide(belief, "aggregate", utility=utility).scores == pytest.approx(
        prudent.decide(belief, utility=utility).scores
    )


def test_centroids_weigh_what_their_clusters_do():
    belief = Belief("q", ["aaaa b", "aaaa c", "aaaa d", "zzzz"], candidates=["aaaa", "zzzz"])
    assert prudent.decide(
        belief, "centroids", centroids=2, utility="rouge-1"
    ).scores == pytest.approx([0.5, 0.25])


def test_the_model_based_worked_example():
    samples = [
        Sample(t, logprob=math.log(p) - 2000)
        for t, p in zip(ELMO, [0.1, 0.1, 0.3, 0.1], strict=True)
    ]
    decision = prudent.decide(Belief("q", samples), weights="model")
    assert decision.scores == pytest.approx([41.1675, 41.1675, 65.655203, 32.426101])
    assert (decision.notes, decision.win_share) == (("the weights amount to 2.3 samples",), None)


def test_per_word_weights_do_not_favour_short_samples():
    samples = [Sample("x", logprob=-1), Sample("y y y", logprob=-3)]
    found = prudent.decide(Belief("q", samples), utility="exact", weights="model-per-word")
    assert found.scores == (0.5, 0.5)


def test_the_share_of_wins_is_that_of_a_plain_bootstrap():
    belief, table = graded(3, size=8)
    table.rows[:] = np.random.default_rng(0).random((8, 8))
    decision = prudent.decide(belief, utility=table)
    random, wins = np.random.default_rng(1), 0
    for drawn in random.integers(8, size=(2000, 8)):
        means = [table.rows[row, drawn[drawn != row]].mean() for row in range(8)]
        wins += np.argmax(means) == decision.index
    assert decision.win_share == pytest.approx(wins / 2000, abs=0.1)
    assert 0.1 < decision.win_share < 0.9
    assert decision.margin == pytest.approx(decision.score - sorted(decision.scores)[-2])


def test_a_pool_of_many_blocks_has_the_scores_of_its_whole_matrix():
    texts = [f"{number} squared is {number**2}" for number in range(700)]
    matrix = prudent.utility("chrf").matrix(texts, texts)
    decision = prudent.decide(Belief("q", texts), utility="chrf")
    assert decision.scores == pytest.approx((matrix.sum(1) - matrix.diagonal()) / 699)
    assert 0 < decision.win_share <= 1


def test_copies_of_the_pick_are_not_its_rivals():
    decision = prudent.decide(Belief("q", ["x"] * 19 + ["y"]), utility="exact")
    assert (decision.win_share, decision.margin) == (1, pytest.approx(18 / 19))
    assert prudent.decide(Belief("q", ["x", "x"])).margin is None


def test_reranking_reads_the_prompt_and_no_sample():
    def nearer_in_length(candidate, source):
        return -abs(len(candidate) - len(source))

    decision = prudent.decide(
        Belief("four", ["x", "x", "vier"]), "rerank", utility=nearer_in_length
    )
    assert (decision.text, decision.utility_calls) == ("vier", 2)


@pytest.mark.parametrize(
    ("rule", "how", "cause"),
    [
        ("aggregate", {"utility": "rouge-l"}, "cannot score against an average.*medoids"),
        ("centroids", {"utility": "ter"}, "cannot score against an average"),
        ("rerank", {}, "needs a score without references"),
        ("mbr", {"weights": "model"}, "4 of 4 have none"),
        ("pruning", {"keep": 3}, "`keep` applies to `rule` coarse-to-fine, not pruning"),
        ("mbr", {"budget": 0}, "at least 10"),
        ("mbr", {"drop": "copies"}, "did you mean 'copy'"),
    ],
)
def test_a_rule_says_why_it_cannot(rule, how, cause):
    with pytest.raises(InputError, match=cause):
        prudent.decide(Belief("q", ELMO), rule, **how)
