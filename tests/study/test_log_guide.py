"""The guide from a raw log to a certified and audited bot, with its commands as they are written.

To run it for real, serve SmolLM2-360M-Instruct with llama-server. The 135M errs too often.

    PRUDENT_TEST_GUIDE=1 PRUDENT_TEST_LLAMA_URL=http://127.0.0.1:8080/v1 \\
        pytest -s tests/study/test_log_guide.py -k real
"""

import csv
import json
import math
import os
import random
import re
import shlex
from pathlib import Path

import openai
import pytest

import prudent
from tests.support.bots import is_review
from tests.support.endpoint import choice, completion

GUIDE = Path(__file__).parents[2] / "docs" / "logs.md"
QUESTIONS = [f"What is {a} + {b}?" for a in range(1, 21) for b in range(1, 21)]
random.Random(0).shuffle(QUESTIONS)


def sum_in(question):
    return sum(map(int, re.findall(r"\d+", question)[:2]))


class Adder:
    """A stand-in that knows the small sums, and guesses the others. Broken, it is off by one."""

    is_broken = False

    def __call__(self, request):
        body, total = request.body, sum_in(request.prompt)
        if is_review(request.prompt):
            return completion(choice("True"), model="smollm2")
        draws = (random.Random(f"{request.prompt}{body.get('seed')}{n}") for n in range(99))
        guesses = (total + self.is_broken + (total > 26) * rng.randrange(9) for rng in draws)
        said = [str(next(guesses)) for _ in range(body.get("n", 1))]
        pieces = [choice(text, [(text, math.log(0.3 if total > 30 else 0.9))]) for text in said]
        return completion(*pieces, model="smollm2")


def ask(client, question):
    turns = {"system": "You are a calculator. Give the sum.", "user": question}
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    request = {"model": "smollm2", "messages": messages}
    request |= {"max_tokens": 16, "logprobs": True, "top_logprobs": 1}
    return request, client.chat.completions.create(**request)


def write_raw_log(url, questions):
    client = openai.OpenAI(base_url=url, api_key="unused")
    with Path("log.jsonl").open("a") as log:
        for request, response in (ask(client, question) for question in questions):
            print(json.dumps({"request": request, "response": response.to_dict()}), file=log)


def is_right(question, reply):
    return re.findall(r"\d+", reply)[-1:] == [str(sum_in(question))]


def mark_more(count):
    with Path("marks.csv").open(encoding="utf-8-sig") as sheet:
        rows = [*csv.DictReader(sheet)]
    for row in [row for row in rows if not row["correct"]][:count]:
        row["correct"] = "yes" if is_right(row["prompt"], row["response"]) else "no"
    with Path("marks.csv").open("w") as sheet:
        (writer := csv.DictWriter(sheet, rows[0])).writeheader()
        writer.writerows(rows)


def follow_the_guide(cli, url):
    lines = re.findall(r"^\$ prudent (.*)", GUIDE.read_text("utf-8"), re.M)
    label, calibrate, audit = (line.replace("http://localhost:8080/v1", url) for line in lines[:3])
    write_raw_log(url, QUESTIONS[:260])
    results = []
    for line, marks in ((label, 160), (calibrate, 80), (audit, 0)):
        results.append(result := cli(*shlex.split(line)))
        assert result.status == 0, result.err
        mark_more(marks)
    return results


def test_the_guide_and_the_loop_after_it(cli, serve, endpoint):
    endpoint.respond = bot = Adder()
    _, calibrated, audited = follow_the_guide(cli, endpoint.url)
    assert "30%" in calibrated.out
    assert re.search(r"answered \d+ of 80 requests.* confirms its certified risk", audited.out)
    asked = {request.prompt for request in endpoint.requests[260:] if not is_review(request.prompt)}
    assert len(asked) <= 240  # nothing was spent on the replies that nobody marked

    model = "-m", "smollm2", "--base-url", endpoint.url
    served = serve("--policy", "policy.json", *model, "--log", "live.jsonl")

    def serve_and_label(questions):
        verdicts = [ask(served.client, question)[1].prudent for question in questions]
        assert all(verdict["certified"] for verdict in verdicts), verdicts[0]["notes"]
        for row in prudent.next_to_label("live.jsonl", len(questions)):
            right = is_right(row.question, row.response)
            prudent.add_label("live.jsonl", row.id, right, offered=True)
        return verdicts

    bot.is_broken = True
    verdicts, sent = serve_and_label(QUESTIONS[260:300]), len(endpoint.requests)
    failed = cli("audit", "live.jsonl", "--policy", "policy.json", "--check")
    went_out = sum(not verdict["withheld"] for verdict in verdicts)
    assert (failed.status, len(endpoint.requests)) == (1, sent)
    assert f"answered {went_out} of 40 requests" in failed.out
    assert failed.out.splitlines()[-1].startswith(
        "To certify it again: prudent calibrate live.jsonl"
    )


def test_a_failed_audit_gives_the_command_that_certifies_again(cli):
    def traffic(numbers, is_wrong):
        for number in numbers:
            reply = prudent.Sample("Yes", token_logprobs=(-0.05 - number % 4 / 5,))
            prudent.check(None, f"{number}?", reply, log="log.jsonl", meaning="lexical")
        for row in prudent.next_to_label("log.jsonl", 999):
            number = int(row.question[:-1])
            prudent.add_label("log.jsonl", row.id, not is_wrong(number), offered=True)

    traffic(range(12), lambda number: number % 4 > 2)
    calibrate = shlex.split("calibrate log.jsonl --risk 0.2 --meaning lexical -o policy.json")
    assert "more questions" in cli(*calibrate).error
    traffic(range(12, 120), lambda number: number % 4 > 2)
    assert cli(*calibrate).status == 0
    traffic(range(120, 260), lambda number: number % 4 > 0)
    command = cli("audit", "log.jsonl", "--policy", "policy.json").out.split("again: prudent ")[1]
    again = cli(*shlex.split(command))
    assert again.status == 0, again.err
    old, new = (prudent.Policy.load(name).calibration for name in ("policy.json", "policy-2.json"))
    assert (new.risk, new.wrong) == (0.2, 0)
    assert new.answered / new.questions < 0.4 < old.answered / old.questions
    assert new.questions < 100  # the labels from before the change were left out


@pytest.mark.real_model
@pytest.mark.skipif("PRUDENT_TEST_GUIDE" not in os.environ, reason="takes minutes of llama-server")
def test_the_guide_on_a_real_server(cli, capsys):
    results = follow_the_guide(cli, os.environ["PRUDENT_TEST_LLAMA_URL"])
    with capsys.disabled():
        print(*(result.err + result.out for result in results), Path.cwd(), sep="\n")
    # A certificate may be false by luck, and the audit then says so. Either is a true outcome.
    assert re.search(r"answered \d+ of 80 requests.* its certified risk of 30%", results[-1].out)
