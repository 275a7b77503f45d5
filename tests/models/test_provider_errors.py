"""Providers' errors, each played by the mock as the provider's users report it."""

import json

import openai
import pytest

import prudent
from prudent import IncompleteError, ModelError
from prudent.models.remote import transport
from tests.support.endpoint import Reply, echo, failure


@pytest.fixture
def waits(monkeypatch):
    pause, asked = transport.Transport._pause, []
    monkeypatch.setattr(transport.Transport, "_pause", lambda *a: asked.append(pause(*a)) or 0)
    return asked


@pytest.fixture(params=["url", "client"])
def model(request, endpoint, waits):
    if request.param == "url":
        return prudent.load_model("m", base_url=endpoint.url)
    return prudent.load_model(openai.OpenAI(base_url=endpoint.url, api_key="no"), model_name="m")


def gemini(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "40.5s"}]
    return Reply([{"error": {"code": 429, "message": "Over quota.", "details": details}}], 429)


RAW = json.dumps({"error": {"message": "Unknown field: presence_penalty"}})


@pytest.mark.parametrize(
    "refusal",
    [
        Reply({"code": "Bad", "error": "This model does not support presencePenalty."}, 400),
        failure(400, "Provider returned error", metadata={"raw": RAW}),
        failure(200, "Unknown field: presence_penalty", code=400),
    ],
)
def test_a_refused_field_is_left_out_however_it_is_named(endpoint, model, refusal, waits):
    endpoint.respond = lambda r: refusal if "presence_penalty" in r.body else echo(r)
    assert len(prudent.sample(model, "q", n=2).samples) == 2
    assert (len(endpoint.requests), waits) == (2, [])


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (failure(400, "Your credit balance is too low to access the API."), "add credit"),
        (failure(429, "Limit.", details={"error_code": "enforced_spend_limit_reached"}), "credit"),
        (Reply({"error": "Incorrect API key provided: xa***12."}, 400), "check the key in"),
        (gemini("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "day's quota"),
        (failure(200, "Insufficient credits", code=402), "add credit"),
    ],
)
def test_what_no_row_can_get_past_stops_the_run_at_once(endpoint, model, refusal, advice):
    endpoint.respond = lambda _: refusal
    with pytest.raises(ModelError, match=advice) as raised:
        prudent.sample(model, "q")
    assert not isinstance(raised.value, IncompleteError)
    assert len(endpoint.requests) == 1


IN_FLIGHT = {"metadata": {"reason": "in_flight_budget_exhausted"}}


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (failure(402, "Too many at once.", [("Retry-After", "3")], **IN_FLIGHT), 3),
        (gemini("GenerateRequestsPerMinutePerProjectPerModel"), 40.5),
        (failure(200, "Slow down.", code=429, details=[{"retryDelay": "2s"}]), 2),
    ],
)
def test_a_passing_failure_is_waited_out_as_long_as_it_asks(
    endpoint, model, refusal, seconds, waits
):
    endpoint.script(refusal)
    assert len(prudent.sample(model, "q", n=2).samples) == 2
    assert waits == [seconds]


def test_the_providers_own_complaint_is_shown(endpoint, model):
    endpoint.respond = lambda _: failure(400, "Provider error", metadata={"raw": "No such voice"})
    with pytest.raises(IncompleteError, match="Provider error: No such voice"):
        prudent.sample(model, "q")


def test_a_setting_that_no_provider_takes_is_named(endpoint, model):
    said = "No endpoints found that can handle the requested parameters."
    endpoint.respond = lambda _: failure(404, said)
    with pytest.raises(ModelError, match="no provider of this model takes your top_k"):
        prudent.sample(model, "q", top_k=5)
