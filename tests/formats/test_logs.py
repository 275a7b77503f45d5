"""Writing the log of verdicts, and reading it or a plain log of requests and responses."""

import gzip
import json
import multiprocessing
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import prudent
from prudent.core.settings.files import Input
from prudent.formats import logs
from prudent.formats.reading import reading
from prudent.policy.check import reply_of
from tests.support.files import read_jsonl, write_jsonl

STORED = Path(__file__).parent / "stored" / "log-1.jsonl"
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Capital?"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def checked(log, reply="Oslo", **settings):
    return prudent.check(None, "Capital?", reply, log=log, **settings)


def chat(text="Oslo", identity="chatcmpl-1"):
    message = {"role": "assistant", "content": text}
    return {
        "id": identity,
        "model": "m",
        "choices": [{"message": message, "finish_reason": "stop"}],
    }


def response(text="Oslo", identity="resp_1"):
    item = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {"id": identity, "model": "m", "status": "completed", "output": [item]}


def message(*content):
    return {"id": "msg_1", "role": "assistant", "content": [*content], "stop_reason": "end_turn"}


def test_nothing_is_logged_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert prudent.check(None, "Capital?", chat()).reply_id is None
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("was_touched", [False, True])
def test_only_the_owner_can_read_the_log(log, was_touched):
    if was_touched:
        log.touch(0o644)
    checked(log)
    assert {stat.S_IMODE(path.stat().st_mode) for path in log.parent.iterdir()} == {0o600}


def test_a_verdict_comes_back_with_all_that_it_rested_on(log):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    tools = [{"type": "function", "function": {"name": "f"}}]
    reply = prudent.Sample("One moment\u2028\ud83d", tool_calls=[call], token_logprobs=(-0.5,))
    how = {"tools": tools, "metadata": {"topic": "tax", "time": "late"}, "meaning": "lexical"}
    found = prudent.check(None, ASKED, reply, context=["a", "b"], log=log, reply_id="r", **how)
    [row] = prudent.read_beliefs(log)
    assert (row.id, row.prompt, row.context) == ("r", found.belief.prompt, "a\n\nb")
    assert (reply_of(row), row.extra["tools"], row.extra["topic"]) == (reply, tools, "tax")
    assert row.extra["verdict"]["confidence"] == found.confidence


def _append_many(path, name):
    for number in range(25):
        logs.append(path, logs.VERDICT, {"id": f"{name}-{number}", "prompt": name * 20_000})


def test_processes_and_threads_append_to_one_log(log):
    fork = multiprocessing.get_context("fork")
    writers = [fork.Process(target=_append_many, args=(log, name)) for name in "abc"]
    for writer in writers:
        writer.start()
    with ThreadPoolExecutor(2) as pool:
        [*pool.map(_append_many, [log] * 2, "de")]
    for writer in writers:
        writer.join()
    rows = read_jsonl(log)
    assert len({row["id"] for row in rows}) == len(rows) == 125
    assert all(row["prompt"] == row["id"][0] * 20_000 for row in rows)


@pytest.mark.parametrize("kept", [3, 30, 161])
@pytest.mark.parametrize("earlier", [0, 2])
def test_a_torn_line_gets_one_note_and_costs_no_other(log, caplog, kept, earlier):
    ids = [checked(log).reply_id for _ in range(earlier)]
    whole = log.read_bytes() if ids else b""
    checked(log, "Å" * 200)
    log.write_bytes(log.read_bytes()[: len(whole) + kept])
    if ids:
        assert [row.id for row in prudent.read_beliefs(log)] == ids
    ids.append(checked(log).reply_id)
    assert [row.id for row in prudent.read_beliefs(log)] == ids
    [note] = caplog.messages
    assert f"line {earlier + 1}: the line is incomplete" in note


def test_a_log_that_grows_while_it_is_read_gives_the_same_rows_twice(log):
    checked(log)
    with reading(Input(path=str(log))) as reader:
        first = [*reader.records()]
        checked(log)
        assert [*reader.records()] == first


def test_another_file_is_never_appended_to(log):
    log.write_text("my notes\n")
    with pytest.raises(prudent.InputError, match="not a log that Prudent wrote"):
        checked(log)
    with pytest.raises(prudent.InputError, match="Prudent did not write this log"):
        prudent.add_label(log, "a", True)
    assert log.read_text() == "my notes\n"


def test_a_log_that_fails_later_does_not_cost_the_verdict(log):
    def bot(messages, temperature=1):
        shutil.rmtree(log.parent, ignore_errors=True)
        return "Oslo"

    found = prudent.check(bot, "Capital?", "Oslo", log=log, meaning="lexical")
    assert (found.answer, found.reply_id) == ("Oslo", None)
    assert "could not be logged" in found.notes[-1]


def test_a_label_for_an_unknown_id_changes_nothing(log):
    checked(log, "the id is nine", reply_id="seven")
    before = log.read_bytes()
    for unknown in ("nine", "seven#2", "Capital?"):
        with pytest.raises(prudent.InputError, match="no reply with the id"):
            prudent.add_label(log, unknown, True)
    assert log.read_bytes() == before


def test_replies_that_share_an_id_are_told_apart(log):
    for text in ("Oslo", "Bergen"):
        checked(log, chat(text))
    with pytest.raises(prudent.InputError, match="2 replies have the id"):
        prudent.add_label(log, "chatcmpl-1", True, offered=True)
    for row in prudent.next_to_label(log):
        prudent.add_label(log, row.id, row.response == "Oslo", offered=True)
    assert [row.correct for row in prudent.read_beliefs(log)] == [True, False]


def test_the_stored_log_opens_whole_and_takes_more(log):
    shutil.copy(STORED, log)
    checked(log, reply_id="new")
    rows = [*prudent.read_beliefs(log)]
    assert [(row.id, row.response, row.correct, row.extra.get("feedback")) for row in rows] == [
        ("chatcmpl-a", "Oslo", True, None),
        ("order-7", '{"total":12}', None, False),
        ("new", "Oslo", None, None),
    ]
    assert reply_of(rows[0]).token_logprobs == (-0.1, -0.2)
    assert rows[0].texts[0] == "Oslo"
    assert (rows[1].context, rows[1].extra["topic"]) == ("Total: 12", "billing")


def test_a_newer_log_is_refused(log):
    log.write_text(STORED.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(prudent.InputError, match=r"line 1: .* upgrade Prudent"):
        [*prudent.read_beliefs(log)]


CHAT = {"model": "m", "messages": ASKED}
PAIRS = {
    "chat": {"request": CHAT, "response": chat()},
    "other names": {"req": CHAT, "ms": 3, "res": {"status_code": 200, "body": chat()}},
    "strings": {"request_body": json.dumps(CHAT), "response_body": json.dumps(chat())},
    "flat": {**CHAT, "response": chat()},
    "bare text": {"id": "t", "request": CHAT, "response": "Oslo"},
    "responses": {
        "request": {"model": "m", "instructions": "Be brief.", "input": "Capital?"},
        "response": response(),
    },
    "anthropic": {
        "request": {"system": [{"type": "text", "text": "Be brief."}], "messages": ASKED[1:]},
        "response": message(
            {"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Oslo"}
        ),
    },
}


@pytest.mark.parametrize("name", ["log.jsonl", "app.log", "log.json", "log.jsonl.gz"])
@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
def test_a_pair_is_read_as_a_prompt_and_its_response(tmp_path, pair, name):
    text = json.dumps(pair | {"documents": ["Oslo is."]}).encode()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    [row] = prudent.read_beliefs(tmp_path / name)
    assert (row.prompt, row.response) == (prudent.Belief(ASKED).prompt, "Oslo")
    assert (row.context, row.id in ("chatcmpl-1", "resp_1", "msg_1", "t")) == ("Oslo is.", True)


def test_a_pair_keeps_its_tools_calls_schema_and_metadata(log):
    request = {"messages": ASKED[1:], "tools": [{"name": "find", "input_schema": SCHEMA}]}
    request |= {"metadata": {"topic": "maps"}}
    request |= {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    said = message({"type": "tool_use", "id": "u", "name": "find", "input": {"city": "Oslo"}})
    write_jsonl(log, [{"request": request, "response": said}])
    [row] = prudent.read_beliefs(log)
    assert reply_of(row).tool_calls[0][:2] == ("find", '{"city": "Oslo"}')
    assert row.extra["tools"][0]["function"]["parameters"] == SCHEMA
    assert row.extra["response_format"]["json_schema"]["schema"] == SCHEMA
    assert row.extra["topic"] == "maps"


@pytest.mark.parametrize(("token", "expected"), [("Oslo", (-0.25,)), ("Bergen", None)])
def test_a_pair_keeps_its_log_probabilities_if_they_are_the_texts(log, token, expected):
    entries, chatted, responded = [{"token": token, "logprob": -0.25}], chat(), response()
    chatted["choices"][0]["logprobs"] = {"content": entries}
    responded["output"][0]["content"][0]["logprobs"] = entries
    write_jsonl(log, [{"request": CHAT, "response": one} for one in (chatted, responded)])
    assert [reply_of(row).token_logprobs for row in prudent.read_beliefs(log)] == [expected] * 2
    assert bool(prudent.check(None, "Capital?", chatted).signals) is bool(expected)


def test_a_stored_conversation_is_put_together_again(log, caplog):
    def turn(asked, said, identity, previous=None):
        request = {"model": "m", "input": asked, "previous_response_id": previous}
        return {
            "request": request | {"instructions": identity},
            "response": response(said, identity),
        }

    pairs = [turn("A?", "a", "r1"), turn("B?", "b", "r2", "r1"), turn("X?", "x", "r9", "gone")]
    write_jsonl(log, [*pairs, turn("C?", "c", "r3", "r2")])
    *_, last = prudent.read_beliefs(log)
    assert [t.content for t in last.prompt] == ["r3", "A?", "a", "B?", "b", "C?"]
    assert "line 3: the request goes on from a response that the log lacks" in caplog.text


def test_failed_requests_and_a_torn_end_are_left_out(log, caplog):
    failed = [{"error": "timeout"}, {"response": None}, {"response": {"error": {"message": "No"}}}]
    write_jsonl(log, [*({"request": CHAT} | one for one in failed), PAIRS["chat"]])
    log.write_text(log.read_text() + json.dumps(PAIRS["chat"])[:40])
    assert [row.response for row in prudent.read_beliefs(log)] == ["Oslo"]
    assert "line 1: the request failed, so it is left out, and so are 2 more" in caplog.text
    assert "line 5: the line is incomplete" in caplog.text


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (json.dumps({"request": CHAT, "response": [{"choices": [{"delta": {}}]}]}), "stream"),
        (json.dumps({"question": "Capital?"}), "this one does not"),
        (json.dumps({"request": {"messages": [{"content": "x"}]}, "response": chat()}), "role"),
        ("{broken", "not valid JSON"),
    ],
)
def test_a_bad_pair_is_refused_with_its_line(log, second, said):
    log.write_text(f"{json.dumps(PAIRS['chat'])}\n{second}\n")
    with pytest.raises(prudent.InputError, match=f"line 2: .*{said}"):
        [*prudent.read_beliefs(log)]
