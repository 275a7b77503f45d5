"""A user's function as a model, plainly and through `prudent.aio`."""

import asyncio
import itertools
import threading
import time
import traceback

import pytest

import prudent
from prudent import IncompleteError, InputError, ModelError
from tests.support.endpoint import echo
from tests.support.files import write_jsonl
from tests.support.judge import saying

QUICK = {"meaning": "lexical", "n": 4}


def moody(messages):
    asked = messages[-1]["content"]
    if asked == "raise":
        raise LookupError("no such document")
    return {"none": None, "blank": " ", "number": 7}.get(asked, f"<think>hm</think>{asked}")


async def moody_later(messages):
    await asyncio.sleep(0)
    return moody(messages)


@pytest.mark.parametrize("function", [moody, moody_later, lambda m: moody_later(m)])
def test_a_function_that_raises_or_gives_no_text_fails_its_own_row(function, tmp_path):
    prompts = ["Oslo", "raise", "none", "blank", "number", "Rome"]
    causes = [None, "LookupError: no such document", "None", "no text", "int", None]
    answers = prudent.answer(prompts, model=function, **QUICK)
    assert [answer.answer for answer in answers] == ["Oslo", None, None, None, None, "Rome"]
    assert all(a.error is c or c in a.error for a, c in zip(answers, causes, strict=True))
    assert answers[0].usage == prudent.Usage(4, 4, 4, estimated=True)
    rows = write_jsonl(tmp_path / "in.jsonl", [{"prompt": prompt} for prompt in prompts])
    done = prudent.run_file("answer", rows, tmp_path / "out.jsonl", model=function, **QUICK)
    assert (done.rows, done.failed) == (6, 4)
    assert "no such document (test_functions.py:" in (tmp_path / "out.jsonl").read_text()


def test_a_function_gets_the_settings_that_it_names_and_refuses_others():
    seen = []

    def rag(question: str, temperature=0, seed=None):
        seen.append((question, temperature, seed))
        return "Oslo"

    assert prudent.ask(rag, "Where?", **QUICK).confidence == 1
    assert {given[:2] for given in seen} == {("Where?", 1)}
    assert len({seed for *_, seed in seen}) == 4
    with pytest.raises(ModelError, match="no parameter named temperature"):
        prudent.ask(moody, "Where?", temperature=0.5)
    with pytest.raises(InputError, match="no parameter named tools"):
        prudent.ask(moody, "Where?", tools=[{"name": "f", "parameters": {}}])


def test_a_function_that_changes_its_messages_harms_nobody():
    def appending(messages):
        messages.append({"role": "assistant", "content": "x"})
        messages[0]["content"] += "!"
        return f"{len(messages)} {messages[0]['content']}"

    asked = [{"role": "user", "content": "a"}]
    assert prudent.sample(appending, asked, n=3).texts == ("2 a!",) * 3
    assert asked == [{"role": "user", "content": "a"}]


@pytest.mark.parametrize(
    "said",
    ["sk-proj-abcdefgh12345678", "Bearer abcdefgh12345678", "?key=abcdefgh12345678&a"]
    + [f"refused {where}-abcdefgh12345678" for where in ("environment", "closure")],
)
def test_a_key_in_a_functions_error_is_blanked(said, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "environment-abcdefgh12345678")
    api_key = "closure-abcdefgh12345678"

    def leaking(messages):
        raise RuntimeError(said if api_key else "")

    with pytest.raises(IncompleteError, match=r"RuntimeError: .*\[key\]") as raised:
        prudent.ask(leaking, "Where?", **QUICK)
    assert "abcdefgh12345678" not in "".join(traceback.format_exception(raised.value))


def test_a_function_can_judge():
    verdicts = itertools.cycle(["True", "True", "True", "True", "False"])
    belief = prudent.Belief("Where?", ["Oslo", "Rome"])
    found = prudent.quantify(belief, "p-true", judge_model=lambda _: next(verdicts))
    assert found == pytest.approx(0.8)


def test_many_awaited_calls_are_in_flight_at_once_and_none_is_mixed_up(endpoint):
    together = threading.Barrier(60, timeout=60)  # more than a loop's own executor would run

    def respond(request):
        together.wait()
        return saying(request, request.prompt.split()[0])

    endpoint.respond = respond
    model = prudent.load_model("mock", base_url=endpoint.url, concurrency=60)

    async def main():
        return await asyncio.gather(*(prudent.aio.ask(model, f"q{i}", **QUICK) for i in range(60)))

    answers = asyncio.run(main())
    assert [answer.answer for answer in answers] == [f"q{i}" for i in range(60)]
    assert {answer.usage for answer in answers} == {prudent.Usage(1, 5, 8)}


def test_cancelling_cancels_the_calls_in_flight_on_the_callers_loop():
    calls, loops, cancelled = itertools.count(), set(), []

    async def main():
        both_started, both_ended = asyncio.Event(), asyncio.Event()

        async def hanging(messages):
            loops.add(asyncio.get_running_loop())
            if next(calls) == 1:
                both_started.set()
            try:
                await asyncio.sleep(60)
            finally:
                cancelled.append(True)
                if len(cancelled) == 2:
                    both_ended.set()

        task = asyncio.create_task(prudent.aio.ask(hanging, "q", concurrency=2, **QUICK))
        await asyncio.wait_for(both_started.wait(), 30)
        task.cancel()
        await asyncio.wait_for(both_ended.wait(), 30)
        await asyncio.sleep(0.2)
        assert (task.cancelled(), loops) == (True, {asyncio.get_running_loop()})

    asyncio.run(main())
    assert next(calls) == 2


def test_cancelling_stops_an_endpoints_further_requests(endpoint):
    endpoint.respond = lambda request: echo(request, most=1)._replace(delay=0.1)
    model = prudent.load_model("mock", base_url=endpoint.url, concurrency=1)

    async def main():
        task = asyncio.create_task(prudent.aio.sample(model, "q", n=500))
        while len(endpoint.requests) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return len(endpoint.requests)

    sent = asyncio.run(main())
    time.sleep(0.4)
    assert len(endpoint.requests) <= sent + 1
