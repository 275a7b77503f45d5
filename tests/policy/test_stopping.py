import numpy as np
import pytest
from scipy.stats import betabinom

import prudent
from prudent import Belief, Policy
from prudent.policy.stopping import is_settled, rounds
from tests.support import tiny

VOTE = Policy(rule="majority", meaning="lexical", threshold=0.6).replace(n=32)


@pytest.mark.parametrize("drawn", [4, 8, 20])
def test_a_lead_is_settled_when_scipys_forecast_is_sure(drawn):
    for lead in range(int(0.6 * drawn) + 1, drawn + 1):
        due = betabinom.sf(20 - lead - 1, 32 - drawn, lead + 0.5, drawn - lead + 0.5) >= 0.98
        assert is_settled([lead, drawn - lead], drawn, 32, 0.6) == due


def test_a_scattered_or_silent_vote_is_settled_and_a_close_one_is_not():
    assert is_settled([1] * 10, 10, 32, 0.6)
    assert is_settled([], 10, 32, 0.6)
    assert not is_settled([6, 4], 10, 32, 0.6)
    assert not is_settled([11, 9], 20, 32, 0)
    assert is_settled([17, 3], 20, 32, 0)


@pytest.mark.parametrize("cap", [1, 4, 5, 1000])
def test_rounds_rise_to_the_cap(cap):
    counts = list(rounds(cap))
    assert counts == sorted(set(counts))
    assert counts[-1] == cap


@pytest.mark.parametrize("quantifier", ["consensus", "agreement"])
def test_it_keeps_the_full_policys_outcome_with_half_the_samples(quantifier):
    random = np.random.default_rng(0)
    beliefs = [
        Belief("q", random.choice(list("bcdefghi"), 32, p=random.dirichlet([0.1] * 8)).tolist())
        for _ in range(400)
    ]
    full = prudent.answer(beliefs, policy=VOTE, quantifier=quantifier)
    early = prudent.answer(beliefs, policy=VOTE, quantifier=quantifier, early_stop=True)
    assert np.mean([a.answer == b.answer for a, b in zip(full, early, strict=True)]) >= 0.98
    assert np.mean([answer.samples_used for answer in early]) < 18


def test_drawing_stops_where_a_replay_of_the_full_belief_does():
    model, policy = tiny.model(), VOTE.replace(max_tokens=1, early_stop=True, template=None)
    prompts = [Belief(prompt) for prompt in ("a", "b c", "c c a", "b")]
    live = prudent.answer(prompts, model=model, policy=policy)
    replayed = prudent.answer(prudent.sample(model, prompts, policy.sampling), policy=policy)
    assert [a.belief.texts for a in live] == [a.belief.texts for a in replayed]
    assert min(answer.samples_used for answer in live) < 32


def test_an_endpoint_is_asked_for_no_more_than_is_used(cli, endpoint):
    from tests.support.endpoint import choice, completion

    endpoint.respond = lambda request: completion(*[choice("Oslo")] * request.body.get("n", 1))
    flags = ["-n", 32, "--early-stop", "--threshold", 0.6, "--meaning", "lexical", "--json"]
    [row] = cli("ask", "q", *flags, *endpoint.flags).rows
    assert row["samples_used"] == sum(request.body["n"] for request in endpoint.requests) < 10


def test_calibrating_fits_the_vote_threshold_to_where_the_errors_begin():
    random = np.random.default_rng(0)

    def beliefs(edge):
        for number in range(400):
            votes = int(random.integers(5, 17))
            samples = random.permutation(["lead"] * votes + list("bcdefghijkl")[: 16 - votes])
            gold = "lead" if votes >= 16 * edge else "other"
            yield Belief(f"question {number}", samples.tolist(), references=[gold])

    how = {"risk": 0.15, "judge": "exact", "meaning": "lexical", "early_stop": True, "n": 16}
    for edge in (0.4, 0.75):
        policy = prudent.calibrate(beliefs(edge), "agreement", **how)
        assert policy.vote_threshold == pytest.approx(edge, abs=0.1)
    given = prudent.calibrate(beliefs(0.4), "agreement", **how, vote_threshold=0.45)
    assert given.vote_threshold == 0.45


@pytest.mark.real_model
def test_a_sample_ends_where_the_model_asks_itself_the_next_question():
    model = prudent.load_model("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="int8")
    examples = "Q: Capital of Peru?\nA: Lima\nQ: Capital of Italy?\nA: Rome\n"
    asked = Belief(f"{examples}Q: Capital of France?\nA:")
    how = {"chat": False, "template": "{prompt}", "n": 6, "meaning": "lexical"}
    ended, whole = (
        prudent.answer(asked, model=model, **how, **more) for more in ({}, {"stop": ["never"]})
    )
    assert (ended.answer, ended.confidence) == (whole.answer, whole.confidence)
    short, long = (sum(len(s.token_ids) for s in a.belief.samples) for a in (ended, whole))
    assert 3 * short < long
