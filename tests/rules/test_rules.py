import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import sentence_chrf

import prudent
from prudent import Belief, InputError, Sample
from tests.support.files import sentences
from tests.support.nli import by_groups
from tests.support.table import Table

ELMO = Belief("Who?", ["Elmo did it.", "Elmo did it.", "It was Elmo.", "Oscar did it."])
POOL = st.lists(st.sampled_from(["", "ab", "abc", "b a", "cab ab"]), min_size=2, max_size=7)


def test_worked_example_with_chrf():
    assert prudent.decide(ELMO).scores == pytest.approx(
        [53.877050, 53.877050, 16.793063, 30.527090]
    )
    kept = prudent.decide(ELMO, diagonal=True)
    assert kept.scores == pytest.approx([65.407788, 65.407788, 37.594797, 47.895318])
    assert (kept.index, kept.text, kept.score) == (0, "Elmo did it.", kept.scores[0])


def test_worked_example_where_the_diagonal_changes_the_pick():
    table = Table([[0.6, 0.55, 0.5], [0.55, 1, 0.4], [0.5, 0.4, 0.9]])
    left_out, kept = (
        prudent.decide(Belief("q", list("012")), utility=table, diagonal=d) for d in (False, True)
    )
    assert (left_out.index, left_out.scores) == (0, pytest.approx([0.525, 0.475, 0.45]))
    assert (kept.index, kept.scores) == (1, pytest.approx([0.55, 0.65, 0.6]))


@given(pool=POOL, diagonal=st.booleans())
def test_mbr_equals_brute_force(pool, diagonal):
    expected = [
        np.mean([sentence_chrf(h, [r]).score for j, r in enumerate(pool) if diagonal or j != i])
        for i, h in enumerate(pool)
    ]
    decision = prudent.decide(Belief("q", pool), diagonal=diagonal)
    assert decision.scores == pytest.approx(expected, abs=1e-9)
    assert decision.index == np.argmax(np.round(expected, 8))


@given(candidates=POOL, samples=POOL)
def test_separate_candidates_leave_nothing_out(candidates, samples):
    expected = [np.mean([sentence_chrf(h, [r]).score for r in samples]) for h in candidates]
    assert prudent.decide(Belief("q", samples, candidates=candidates)).scores == pytest.approx(
        expected
    )


@given(pool=POOL)
def test_exact_match_mbr_is_the_majority_vote(pool):
    belief = Belief("q", pool)
    assert prudent.decide(belief, utility="exact").index == prudent.decide(belief, "majority").index


def test_a_large_pool_is_scored_in_blocks():
    pool = sentences(4000, longest=20)
    prudent.decide(ELMO)
    tracemalloc.start()
    decision = prudent.decide(Belief("q", pool))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 2
    last = prudent.utility("chrf").matrix(pool[-1:], pool[:-1])
    assert decision.scores[-1] == pytest.approx(last.mean())


def test_duplicates_are_scored_once():
    table = Table(np.eye(3))
    assert prudent.decide(Belief("q", list("01" * 5 + "2" * 10)), utility=table).index == 10
    assert table.pairs == 9


@pytest.mark.parametrize(
    ("samples", "index", "score"),
    [(["only"], 0, None), (["same"] * 3, 0, 100), (["", "yes", ""], 0, 0), (["", ""], 0, 0)],
)
def test_degenerate_pools_are_defined(samples, index, score):
    decision = prudent.decide(Belief("q", samples))
    assert (decision.index, decision.score) == (index, pytest.approx(score))


def test_a_faulty_utility_is_named():
    with pytest.raises(
        prudent.UtilityError, match="utility table gave a score that is not a number"
    ):
        prudent.decide(Belief("q", ["0", "1"]), utility=Table([[1, np.nan], [0, 1]]))


def test_map_takes_the_likeliest_however_small():
    samples = [
        Sample("a", logprob=-2001),
        Sample("a", logprob=-2001),
        Sample("b", token_logprobs=[-1000, -1000]),
    ]
    assert prudent.decide(Belief("q", samples), "map").score == -2000
    assert prudent.decide(Belief("q", samples, candidates=["b", "a"]), "map").scores == (
        -2000,
        -2001,
    )


def test_map_without_logprobs_says_that_it_counts(caplog):
    decision = prudent.decide(Belief("q", ["b", "a", "a", "A"]), "map")
    assert (decision.index, decision.score, decision.signature) == (1, 0.5, "map|frequency")
    assert "commonest string" in caplog.text
    with pytest.raises(InputError, match="1 of 2 have one"):
        prudent.decide(Belief("q", ["a", Sample("b", logprob=-1)]), "map")


def test_majority_counts_duplicates_and_ignores_case():
    decision = prudent.decide(Belief("q", ["Bergen", "Oslo", "oslo.", " OSLO"]), "majority")
    assert (decision.text, decision.score) == ("Oslo", 0.75)


def test_the_commonest_meaning_can_beat_the_commonest_string():
    samples, nli = ["x", "x", "a", "b", "c"], by_groups("abcd")
    assert prudent.decide(Belief("q", samples), "meaning", nli_model=nli).scores == (
        0.4,
        0.4,
        0.6,
        0.6,
        0.6,
    )
    apart = Belief("q", samples, candidates=["y", "d"])
    assert prudent.decide(apart, "meaning", nli_model=nli).scores == (0, 0.6)


@pytest.mark.parametrize(
    ("belief", "options", "cause"),
    [
        (Belief("q"), {}, "no samples"),
        (Belief("q", ["a"], candidates=[]), {}, "candidates is empty"),
        (ELMO, {"rule": "mbrr"}, "did you mean 'mbr'"),
        (ELMO, {"utility": "crhf"}, "known: chrf, chrf"),
        (["a", "b"], {}, "a Belief or a list of them"),
    ],
)
def test_bad_input(belief, options, cause):
    with pytest.raises(InputError, match=cause):
        prudent.decide(belief, **options)
