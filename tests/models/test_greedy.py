"""Samples are either really random, or their agreement gives no confidence."""

import itertools
import json
from functools import partial

import pytest
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField, RouterRunnable, RunnableBranch
from langchain_openai import ChatOpenAI

import prudent
from prudent import ModelError
from prudent.formats.beliefs import belief_from_row, belief_to_row
from prudent.models.protocol import Draw
from tests.models.test_clients import KEY, lite, three_to_two
from tests.support.endpoint import failure
from tests.support.judge import saying

QUICK = {"meaning": "lexical", "quantifier": "agreement", "n": 5}
PROMPT = ChatPromptTemplate([("user", "{ask}")])
LONG = (
    "You can return any item within thirty days of delivery, as long as it is unused and still in "
    "its box. We pay for the postage, and the money is back on your card within a week."
)


@pytest.fixture
def llm(endpoint):
    three_to_two(endpoint)
    return ChatOpenAI(model="m", base_url=endpoint.url, api_key=KEY, temperature=0, seed=7)


def alternative(llm, chosen):
    other = llm.model_copy(update={"model_name": "other"})
    return other.configurable_alternatives(ConfigurableField("llm"), b=chosen)


def tunable(llm):
    return llm.configurable_fields(temperature=ConfigurableField("t"), seed=ConfigurableField("s"))


HIDING = {
    "branch": lambda llm: RunnableBranch((lambda _: True, llm), llm),
    "router": lambda llm: (lambda q: {"key": "a", "input": q}) | RouterRunnable({"a": llm}),
    "alternative": lambda llm: alternative(llm, llm).with_config(configurable={"llm": "b"}),
    "factory": lambda llm: alternative(llm, lambda: llm).with_config(configurable={"llm": "b"}),
    "field": lambda llm: tunable(llm).with_config(configurable={"t": 0, "s": 3}),
    "chain": lambda llm: (PROMPT | alternative(llm, tunable(llm))).with_config(llm="b", t=0),
    "extra_body": lambda llm: llm.bind(extra_body={"temperature": 0, "seed": 3}),
    "nested": lambda llm: llm.model_copy(update={"model_kwargs": {"extra_body": {"top_k": 1}}}),
}


@pytest.mark.parametrize("chosen", [{}, {"temperature": 0.8}])
@pytest.mark.parametrize("shape", HIDING)
def test_a_langchain_model_is_reached_wherever_it_is_kept(endpoint, llm, shape, chosen):
    asked = {"ask": "Where?"} if shape == "chain" else "Where?"
    answer = prudent.check(HIDING[shape](llm), asked, "Oslo", **QUICK, **chosen)
    assert answer.confidence == pytest.approx(0.6)
    sent = {
        tuple(map(r.body.get, ("model", "temperature", "seed", "top_k"))) for r in endpoint.requests
    }
    assert sent == {("m", chosen.get("temperature", 1), None, None)}


def test_a_greedy_model_in_a_lambda_gives_no_confidence_though_another_is_reached(llm):
    chain = (lambda question: llm.invoke(question).content) | PROMPT | llm
    answer = prudent.check(chain, "Where?", "Oslo", **QUICK)
    assert answer.confidence is None
    assert "could not reach" in answer.notes[0]
    assert prudent.ask(llm | (lambda m: llm.invoke(m.content)), "?", **QUICK).confidence is None
    with pytest.raises(ModelError, match="`temperature` would not apply"):
        prudent.ask(chain, "Where?", temperature=0.8, **QUICK)


def test_identical_samples_of_a_function_that_cannot_be_set_give_no_confidence():
    def bot(question: str) -> str:
        return "Oslo"

    asked = prudent.ask(bot, "Where?", threshold=0.5, **QUICK)
    assert (asked.confidence, asked.abstained) == (None, True)
    assert "cannot set its randomness" in asked.notes[0]
    stored = belief_from_row(json.loads(json.dumps(belief_to_row(prudent.sample(bot, "Where?")))))
    later = prudent.answer(stored, threshold=0.5, meaning="lexical", quantifier="agreement")
    assert (later.confidence, later.notes, later.reason) == (None, asked.notes, asked.reason)


def test_a_top_up_that_varies_restores_the_confidence():
    replies = iter(["Oslo"] * 4 + ["Rome"])
    model = prudent.load_model(lambda _: next(replies), concurrency=1)
    first = prudent.sample(model, "Where?", n=4)
    assert prudent.answer(first, meaning="lexical").confidence is None
    assert prudent.answer(prudent.sample(model, first, n=5), **QUICK).confidence == 0.8


@pytest.mark.parametrize(
    ("reply", "confidence"), [("Oslo", 1), (LONG, None), (json.dumps({"terms": LONG}), 1)]
)
def test_long_prose_word_for_word_shows_that_a_temperature_is_ignored(reply, confidence):
    assert prudent.ask(lambda _, temperature: reply, "Terms?", **QUICK).confidence == confidence


def test_a_function_that_never_varies_is_doubted_until_it_does():
    def bot(question: str, seed: int) -> str:
        return str(seed) if question == "Guess." else "red"

    found = [prudent.check(bot, f"Bin {i}?", "red", **QUICK).confidence for i in range(21)]
    assert found == [1] * 19 + [None] * 2
    prudent.sample(bot, "Guess.")
    assert prudent.check(bot, "Bin 1?", "red", **QUICK).confidence == 1


def test_a_greedy_switch_in_extra_body_gives_no_confidence(endpoint):
    model = prudent.load_model("m", base_url=endpoint.url)
    assert prudent.ask(model, "?", extra_body={"do_sample": False}, **QUICK).confidence is None


@pytest.mark.parametrize("takes_temperature", [True, False])
@pytest.mark.parametrize(("reply", "confidence"), [("Oslo", 1), (LONG, None)])
def test_a_server_that_repeats_long_prose_gives_no_confidence(
    endpoint, takes_temperature, reply, confidence
):
    refusal, model = failure(400, "no temperature"), prudent.load_model("m", base_url=endpoint.url)
    endpoint.respond = lambda r: (
        refusal if "temperature" in r.body and not takes_temperature else saying(r, reply)
    )
    answer = prudent.ask(model, "?", **QUICK)
    assert answer.confidence == confidence
    assert any("word for word" in note for note in answer.notes) == (confidence is None)


def test_claims_of_a_server_that_repeats_itself_get_no_confidence_and_keep_their_text(endpoint):
    endpoint.respond = lambda request: saying(request, LONG)
    model = prudent.load_model("m", base_url=endpoint.url)
    answer = prudent.ask(model, "Terms?", claims=True, meaning="lexical", n=5)
    assert (answer.text, answer.confidence) == (LONG, None)
    assert any("word for word" in note for note in answer.notes)
    assert prudent.ask(model, "Terms?", claims=True, meaning="lexical", threshold=0.5).abstained


@pytest.mark.parametrize("takes_seed", [True, False])
def test_a_calibration_trusts_unanimous_rows_only_if_their_randomness_was_set(takes_seed):
    calls = itertools.count()
    replies = ["red"] * 4, ["red", "red", "red", "blue"], ["a", "b", "c", "d"]

    def reply(messages):
        return replies[int(messages[0]["content"]) % 3][next(calls) % 4]

    function = (lambda messages, seed: reply(messages)) if takes_seed else reply
    model = prudent.load_model(function, concurrency=1)
    rows = [prudent.Belief(str(i), references=["red"]) for i in range(240)]
    policy = prudent.calibrate(prudent.sample(model, rows, n=4), risk=0.2, meaning="lexical")
    withheld = [prudent.ask(model, str(i), policy=policy).abstained for i in (300, 301, 302)]
    assert withheld == [not takes_seed, False, True]


def router(url, *deployments):
    import litellm

    own = {"model": "openai/m", "api_base": url, "api_key": KEY}
    return litellm.Router([{"model_name": "m", "litellm_params": own | d} for d in deployments])


FIXED = {"extra_body": {"temperature": 0, "seed": 7, "team": "a"}}


@pytest.mark.parametrize("shape", ["partial", "router"])
def test_what_litellm_adds_cannot_make_the_samples_greedy(endpoint, shape):
    three_to_two(endpoint)
    routed = router(endpoint.url, FIXED | {"top_k": 1})
    client = partial(lite(endpoint.url), **FIXED) if shape == "partial" else routed
    name = {"model": "m"} if shape == "router" else {}
    assert prudent.check(client, "?", "Oslo", **name, **QUICK).confidence == pytest.approx(0.6)
    [body] = [request.body for request in endpoint.requests]
    assert (body["temperature"], body["team"]) == (1, "a")
    assert body["seed"] != 7
    assert "top_k" not in body


def test_deployments_that_cannot_be_overridden_are_refused(endpoint):
    with pytest.raises(ModelError, match="cannot override"):
        prudent.check(router(endpoint.url, FIXED, {}), "?", "Oslo", model="m", **QUICK)
    assert not endpoint.requests


@pytest.mark.parametrize("where", ["partial", "module", "list"])
def test_litellm_never_drops_a_chosen_temperature(endpoint, where, monkeypatch):
    monkeypatch.setattr("litellm.drop_params", where == "module")
    usual, said = endpoint.respond, "Unsupported value: 'temperature' does not support 0.4"
    endpoint.respond = lambda r: (
        failure(400, said) if r.body.get("temperature", 1) != 1 else usual(r)
    )
    own = {"partial": {"drop_params": True}, "list": {"additional_drop_params": ["temperature"]}}
    client = partial(lite(endpoint.url), model="openai/o3", **own.get(where, {}))
    with pytest.raises(ModelError, match="does not take your temperature"):
        prudent.sample(client, "?", temperature=0.4)
    assert len(prudent.sample(client, "?", n=2).samples) == 2


def test_litellm_still_drops_the_users_own_arguments(endpoint):
    own = {"model": "openai/gpt-4o", "reasoning_effort": "low", "drop_params": True}
    assert len(prudent.sample(partial(lite(endpoint.url), **own), "?", n=2).samples) == 2
    assert "reasoning_effort" not in endpoint.requests[0].body


def planned(url, **settings):
    """The first request that would be sent. Nothing is."""
    draw = Draw("q", None, 0, 3)
    return next(prudent.load_model("m", base_url=url).plan(draw, prudent.Sampling(**settings)))[1]


def test_openrouter_must_pick_a_provider_that_takes_a_chosen_setting():
    url = "https://openrouter.ai/api/v1"
    assert "provider" not in planned(url)
    body = planned(url, temperature=0.7, extra_body={"provider": {"sort": "price"}})
    assert body["provider"] == {"require_parameters": True, "sort": "price"}
    assert body.keys() == {"model", "messages", "max_tokens", "temperature", "provider"}


def test_deepseek_gets_its_own_switch_and_no_temperature_while_it_thinks():
    url = "https://api.deepseek.com"
    body = planned(url, thinking=False, temperature=0.5)
    assert (body["thinking"], body["temperature"]) == ({"type": "disabled"}, 0.5)
    assert "chat_template_kwargs" not in body
    for thinking in (None, True):
        with pytest.raises(ModelError, match="ignores `temperature` while it thinks"):
            planned(url, thinking=thinking, temperature=0.5)
