import pytest

import prudent
from tests.support.agent import respond
from tests.support.judge import saying
from tests.support.questions import questions


@pytest.fixture
def proxy(serve, endpoint):
    """A server that chooses, in front of the mock endpoint, which says Elmo 7 times in 10."""
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 7, *["Grover"] * 3)
    usual = [*endpoint.flags, "--meaning", "lexical", "--retries", 0, "--hedge", "natural"]
    by_share = [*usual, "-q", "agreement"]
    return lambda *flags: serve(*(usual if "--policy" in flags else by_share), *flags)


@pytest.fixture
def certified(endpoint, tmp_path):
    origin = prudent.Origin("mock", prudent.Policy().sampling, endpoint=endpoint.url)
    policy = prudent.calibrate(questions(600, origin=origin), risk=0.1, meaning="lexical")
    policy.save(tmp_path / "policy.json")
    return ["--policy", tmp_path / "policy.json"]


@pytest.fixture
def agent(proxy, endpoint, monkeypatch):
    """In front of an upstream that takes tools. A slow answer gets several keep-alives."""
    monkeypatch.setattr("prudent.server.protocols.chat.KEEP_ALIVE", 0.03)
    endpoint.respond = respond
    return proxy()
