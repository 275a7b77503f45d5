"""What a run spends, what it may, and what a dry run says that it will."""

import csv
import json

import pytest

import prudent
from prudent import InputError
from tests.support.endpoint import choice, completion, echo
from tests.support.files import write_jsonl

ROWS = 20


@pytest.fixture
def questions(tmp_path):
    return write_jsonl(tmp_path / "q.jsonl", [{"prompt": f"q{i}"} for i in range(ROWS)])


@pytest.mark.parametrize(("flag", "most"), [("--request-budget", 20), ("--token-budget", 140)])
def test_a_run_stops_within_its_budget_and_resumes_with_nothing_wasted(
    cli, endpoint, questions, tmp_path, flag, most
):
    endpoint.respond = lambda request: echo(request, most=1)  # 3 requests and 21 tokens a row
    command = ("sample", questions, *endpoint.flags, "-n", 3)
    whole = cli(*command).out
    endpoint.requests.clear()
    for done in (6, 12, 18):
        result = cli(*command, flag, most, "-o", "out.jsonl")
        assert (result.status, len(endpoint.requests)) == (1, 3 * done)
        assert f"stopped within {flag} {most}" in result.err
        assert f"{ROWS - done} of {ROWS} rows are left" in result.err
    assert cli(*command, flag, most, "-o", "out.jsonl").status == 0
    assert ((tmp_path / "out.jsonl").read_text(), len(endpoint.requests)) == (whole, 3 * ROWS)


def test_no_request_goes_past_the_budget_when_rows_turn_dear(endpoint, questions, tmp_path):
    endpoint.respond = lambda request: echo(request, most=1 if len(endpoint.requests) > 3 else 99)
    run = {"model": "mock", "base_url": endpoint.url, "n": 10, "request_budget": 25}
    done = prudent.run_file("sample", questions, tmp_path / "out.jsonl", **run)
    # A request is counted before it is sent, so the last few may not have arrived yet.
    assert len(endpoint.requests) <= done.usage.requests <= 25
    assert done.left + len((tmp_path / "out.jsonl").read_text().splitlines()) == ROWS
    assert done.failed == 0
    with pytest.raises(InputError, match="one process"):
        prudent.run_file("sample", questions, workers=2, **run)


def test_rows_in_memory_stop_at_a_budget_and_go_on_from_their_beliefs(endpoint):
    model, quick = prudent.load_model("mock", base_url=endpoint.url), {"meaning": "lexical", "n": 2}
    first = prudent.answer([f"q{i}" for i in range(7)], model=model, request_budget=4, **quick)
    assert [answer.error is None for answer in first] == [True] * 4 + [False] * 3
    then = prudent.answer([answer.belief for answer in first], model=model, **quick)
    assert [answer.usage.requests for answer in then] == [0] * 4 + [1] * 3
    assert then[:4] == first[:4]
    with pytest.raises(prudent.ModelError, match="budget is spent, after 3 requests"):
        prudent.ask(lambda _: "a", "q", request_budget=3, meaning="lexical")


def test_each_row_of_a_table_has_its_usage(cli, endpoint, questions, tmp_path):
    command = ("answer", questions, *endpoint.flags, "--meaning", "lexical", "-o", "a.csv")
    assert [cli(*command, "--request-budget", 12).status for _ in range(2)] == [1, 0]
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as table:
        spent = [json.loads(row["usage"]) for row in csv.DictReader(table)]
    usual = {"requests": 1, "prompt_tokens": 5, "completion_tokens": 20, "estimated": False}
    assert spent == [usual] * ROWS


def test_a_dry_run_forecasts_the_very_requests_with_tools_and_images(endpoint, tmp_path, capfd):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": {}}}]
    rows = [{"prompt": [{"role": "user", "content": [image]}]}, {"prompt": "q", "tools": tools}]
    path = write_jsonl(tmp_path / "q.jsonl", rows)
    run = {"model": "mock", "base_url": endpoint.url, "n": 2, "meaning": "lexical"}
    forecast = prudent.run_file("answer", path, dry_run=True, **run).usage
    planned = [json.loads(line)["body"] for line in capfd.readouterr().out.splitlines()]
    assert not endpoint.requests
    prudent.run_file("answer", path, tmp_path / "a.jsonl", concurrency=1, **run)
    assert planned == [request.body for request in endpoint.requests]
    assert (forecast.requests, forecast.completion_tokens) == (2, 2 * 64 + 2 * 1024)
    assert 1000 < forecast.prompt_tokens < 1100
    own = prudent.run_file("sample", write_jsonl(path, rows[:1]), model=print, n=7, dry_run=True)
    assert own.usage.requests == 7


def wordy(request):
    """Its answer takes 200 tokens."""
    is_cut = request.body["max_tokens"] < 200
    said = choice("It began" if is_cut else "It began long ago.", finish=("stop", "length")[is_cut])
    return completion(*[said] * request.body.get("n", 1))


def test_an_answer_that_outgrows_the_default_length_is_drawn_whole(endpoint, tmp_path):
    endpoint.respond, model = wordy, prudent.load_model("mock", base_url=endpoint.url)
    answer = prudent.ask(model, "Explain.", meaning="lexical")
    assert (answer.answer, answer.usage.requests) == ("It began long ago.", 2)
    assert prudent.sample(model, "Explain.", n=1).texts == ("It began long ago.",)
    prudent.Policy(meaning="lexical").replace(max_tokens=64).save(tmp_path / "p.json")
    for chosen in ({"max_tokens": 64, "meaning": "lexical"}, {"policy": tmp_path / "p.json"}):
        assert prudent.ask(model, "Explain.", **chosen).answer == "It began"


def test_a_run_that_began_at_64_tokens_resumes_only_at_64(cli, endpoint, questions):
    command = ("sample", questions, *endpoint.flags, "-o", "out.jsonl")
    assert cli(*command, "--max-tokens", 64, "--request-budget", 2).status == 1
    assert "max_tokens 64, not 512" in cli(*command).error
    assert cli(*command, "--max-tokens", 64).status == 0
    assert [request.body["max_tokens"] for request in endpoint.requests] == [64] * ROWS
