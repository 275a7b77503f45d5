"""What a certificate is bound to, its groups and a cascade, behind the chat route."""

from dataclasses import replace

import pytest

from prudent import Origin, Sample, Sampling
from tests.support.endpoint import choice, completion
from tests.support.traffic import LOST, SURE, calibrate, traffic, under


def replying(texts_by_model, named="mock-1"):
    def respond(request):
        texts = texts_by_model[request.body["model"]][: request.body.get("n", 1)]
        return completion(*map(choice, texts), model=named)

    return respond


@pytest.fixture
def origin(endpoint):
    return Origin("mock", Sampling(n=3), endpoint=endpoint.url)


def test_the_system_message_the_topic_and_the_replying_model(serve, endpoint, origin):
    beliefs = under("Be brief.", traffic(100, origin=origin, topic="tax"))
    named = {"extra": {"model": "mock-1"}}
    beliefs = [replace(b, samples=[Sample(t, **named) for t in b.texts]) for b in beliefs]
    calibrate(beliefs, by="topic", output="p.json")
    served = serve("--policy", "p.json", "--base-url", endpoint.url)

    def asked(system="Be brief.", topic="tax", model="mock-1"):
        endpoint.respond = replying({"mock": SURE}, model)
        turns = [{"role": "system", "content": system}, {"role": "user", "content": "Who?"}]
        found = served.chat(turns, metadata={"topic": topic}).prudent
        return found["certified"] or found["notes"][-1]

    assert asked() is True
    assert "another system message" in asked(system="Be a pirate.")
    assert "not calibrated on the topic 'law'" in asked(topic="law")
    assert "from 'mock-1', and this one is from 'mock-2'" in asked(model="mock-2")
    assert "for each topic" in served.call("/v1/policy").json()["promise"]


def test_a_cascade_asks_the_second_model_only_where_the_first_abstains(
    serve, cli, endpoint, origin
):
    small, once = traffic(120, origin=origin), replace(origin, model="big", sampling=Sampling(n=1))
    large = [replace(b, samples=["gold"], origin=once) for b in small]
    calibrate(small, then=large, output="p.json")
    flags = ["--policy", "p.json", "--base-url", endpoint.url]
    assert f"add --then-base-url {endpoint.url}" in cli("ask", "Who?", *flags).error
    served = serve(*flags, "--then-base-url", endpoint.url)
    for texts, model, stage in ((SURE, "mock", 1), (LOST, "big", 2)):
        endpoint.respond = replying({"mock": texts, "big": ["gold"]})
        reply = served.chat()
        found = [reply.prudent[name] for name in ("answer", "stage", "certified")]
        assert (reply.model, *found) == (model, "gold", stage, True)
    assert [request.body["model"] for request in endpoint.requests].count("big") == 1
