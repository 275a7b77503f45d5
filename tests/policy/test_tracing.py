"""Verdicts as OpenTelemetry spans."""

import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import prudent
from prudent.policy.recording import CAPTURE_VARIABLE
from tests.support.endpoint import choice, completion

REPLY = {"id": "chatcmpl-7", "choices": [choice("Shipping costs 15 zorkmids.")]}
HOW = {"context": "Shipping costs 12 zorkmids.", "meaning": "overlap", "threshold": 0.7}


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.delenv(CAPTURE_VARIABLE, raising=False)
    return exporter.get_finished_spans


def test_a_verdict_is_a_span_under_the_users_own_and_quotes_nothing(spans):
    with trace.get_tracer("shop").start_as_current_span("request") as parent:
        found = prudent.check(None, "Zorkmids for shipping?", REPLY, **HOW)
    span = spans()[0]
    [event] = span.events
    assert (event.name, span.parent) == ("gen_ai.evaluation.result", parent.get_span_context())
    assert dict(event.attributes) == {
        "gen_ai.evaluation.name": "prudent.confidence",
        "gen_ai.evaluation.score.value": found.confidence,
        "gen_ai.evaluation.score.label": "fail",
        "gen_ai.evaluation.explanation": f"context {found.grounding.groundedness:.2f}",
        "gen_ai.response.id": "chatcmpl-7",
    }
    assert "zorkmid" in found.why_low
    assert "zorkmid" not in span.to_json().lower()


def test_the_texts_are_recorded_when_asked_for(spans, monkeypatch):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    found = prudent.check(None, "Zorkmids for shipping?", REPLY, **HOW)
    [span] = spans()
    assert span.attributes["prudent.prompt"] == "Zorkmids for shipping?"
    assert span.events[0].attributes["gen_ai.evaluation.explanation"] == found.why_low


def test_a_failure_gives_only_its_type(spans):
    def bot(messages, temperature=1):
        raise ValueError(messages)

    with pytest.raises(prudent.PrudentError, match="zorkmid") as raised:
        prudent.check(bot, "How many zorkmids?", "12", meaning="lexical")
    [span] = spans()
    assert span.events[0].attributes["error.type"] == raised.type.__name__
    assert not span.status.is_ok
    assert "zorkmid" not in span.to_json()


def test_the_server_gives_a_span_for_each_verdict(spans, serve, endpoint):
    endpoint.respond = lambda r: completion(*[choice("Oslo")] * r.body.get("n", 1), id="up-1")
    verdict = serve(*endpoint.flags, "--meaning", "lexical").chat().prudent
    [found] = (dict(span.events[0].attributes) for span in spans() if span.name == "prudent.check")
    assert found["gen_ai.evaluation.score.value"] == verdict["confidence"]
    assert (found["gen_ai.evaluation.score.label"], found["gen_ai.response.id"]) == ("pass", "up-1")


def test_opentelemetry_is_never_imported_by_prudent():
    program = "import sys, prudent; prudent.check(None, 'Q?', '4'); print(*sys.modules)"
    assert b"opentelemetry" not in subprocess.check_output([sys.executable, "-c", program])
