"""The server's log of verdicts, and its routes for labels."""

import json

import pytest

import prudent
from tests.support.endpoint import choice, completion, failure


@pytest.fixture
def flags(endpoint):
    def respond(request):
        said = "Bergen" if "temperature" in request.body and "hard" in request.prompt else "Oslo"
        identity = f"up-{len(endpoint.requests)}"
        return completion(*[choice(said)] * request.body.get("n", 1), id=identity)

    endpoint.respond = respond
    return *endpoint.flags, "--meaning", "lexical", "--threshold", 0.7


def test_a_withheld_reply_is_logged_whole_under_the_id_that_the_caller_got(serve, flags):
    served = serve(*flags, "--log", "log.jsonl")
    replies = [served.chat("An easy one?"), served.chat("A hard one?")]
    assert [reply.prudent["withheld"] for reply in replies] == [False, True]
    rows = [*prudent.read_beliefs("log.jsonl")]
    assert [(row.id, row.response) for row in rows] == [(reply.id, "Oslo") for reply in replies]
    assert [row.extra["verdict"]["abstained"] for row in rows] == [False, True]


def test_a_reply_that_could_not_be_judged_is_logged_too(serve, flags, endpoint):
    first = iter([completion(choice("Oslo"))])
    endpoint.respond = lambda _: next(first, failure(400, "No."))
    verdict = serve(*flags, "--log", "log.jsonl").chat("Capital?").prudent
    [row] = prudent.read_beliefs("log.jsonl")
    assert (row.id, row.question, verdict["confidence"]) == (verdict["reply_id"], "Capital?", None)


def test_every_route_that_answers_or_checks_logs(serve, flags):
    served = serve(*flags, "--hedge", "none", "--log", "log.jsonl")
    ids = [served.chat().id, served.client.responses.create(model="prudent", input="Who?").id]
    ids.append([*served.chat(stream=True)][-1].id)
    body = {"messages": [{"role": "user", "content": "Who?"}], "completion": "Tromsø"}
    ids.append(served.call("/v1/check", body).json()["reply_id"])
    rows = [*prudent.read_beliefs("log.jsonl")]
    assert [row.id for row in rows] == ids
    assert [row.extra.get("chosen") for row in rows] == [True, True, True, None]


def test_labels_arrive_by_id(serve, flags):
    served = serve(*flags, "--log", "log.jsonl")
    assert served.call("/v1/labels/next").json() == {"ids": []}
    ids = {served.chat(f"Question {n}?").id for n in range(3)}
    first, second, third = served.call("/v1/labels/next").json()["ids"]
    assert {first, second, third} == ids
    assert served.call("/v1/labels", {"id": first, "correct": True, "offered": True}).status == 200
    assert served.call("/v1/labels", {"id": second, "correct": False}).status == 200
    assert served.call("/v1/labels/next?count=1").json() == {"ids": [second]}
    unknown = served.call("/v1/labels", {"id": "nobody", "correct": True})
    assert (unknown.status, unknown.json()["error"]["code"]) == (404, "unknown_reply")
    assert served.call("/v1/labels", {"id": first, "correct": "yes"}).status == 400
    labels = {row.id: row.correct for row in prudent.read_beliefs("log.jsonl")}
    assert labels == {first: True, second: None, third: None}


def test_without_a_log_nothing_is_kept(serve, flags, tmp_path, caplog):
    served = serve(*flags)
    assert "reply_id" not in served.chat("A secret?").prudent
    assert "--log FILE" in served.call("/v1/labels/next").json()["error"]["message"]
    assert not [*tmp_path.iterdir()]
    assert "secret" not in caplog.text


def test_log_prompts_prints_the_same_line(serve, flags, capfd):
    serve(*flags, "--log-prompts", "--log", "log.jsonl").chat("Capital?")
    [line] = (line for line in capfd.readouterr().err.splitlines() if "Capital?" in line)
    with open("log.jsonl") as log:  # noqa: PTH123
        assert json.loads(line[line.index("{") :]).items() <= json.load(log).items()


def test_a_log_that_cannot_be_written_stops_the_server_from_starting(cli, flags):
    assert "folder that exists" in cli("serve", "--port", 0, *flags, "--log", "no/log.jsonl").error
