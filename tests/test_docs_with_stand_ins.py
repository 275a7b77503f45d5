"""The manual's examples that need the reader's own files, model or objects, run on stand-ins.

Such an example is fenced as `shell` or `py`, and one that runs as it stands as `sh` or `python`.
"""

import ast
import asyncio
import csv
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import openai
import pytest
import transformers
import urllib3

import prudent
from prudent.models import loading
from prudent.server import listening
from tests.metric.test_outside import saved_tokenizer
from tests.readers.test_external import SIZES, T5, checkpoint
from tests.readers.test_learned import labelled
from tests.support import bots, runs, translations
from tests.support.files import write_jsonl
from tests.support.long_answers import long_answers
from tests.support.questions import questions, write_questions
from tests.support.shop import ASKED, DOUBTFUL, Shop
from tests.test_docs import PAGES, ROOT, blocks

pytestmark = pytest.mark.real_model
QUESTION = [{"role": "user", "content": bots.question(1)}]


def write_table(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as table:
        (writer := csv.DictWriter(table, rows[0])).writeheader()
        writer.writerows(rows)


def asking():
    Path("clear-questions.csv").write_text("question\n" + "".join(f"{n} + 1?\n" for n in range(22)))


def checking():
    write_jsonl("replies.jsonl", bots.log(range(150)))


def choosing():
    [pool] = prudent.read_beliefs(shutil.copy("examples/kinds.jsonl", "pools.jsonl"))
    kinds = zip(pool.texts, pool.extra["kind"], strict=True)
    write_table("acts.csv", [{"text": text, "label": kind} for text, kind in kinds])


def claims():
    for name, count in (("answers", 150), ("new", 2), ("later", 20)):
        write_questions(f"{name}.jsonl", long_answers(count, seed=count))


def default_metric():
    saved_tokenizer(folder := "google/metricx-24-hybrid-large-v2p6", "$A </s>")
    sizes = transformers.MT5Config(d_model=4, d_kv=4, d_ff=4, num_layers=1, num_heads=1)
    transformers.set_seed(0)
    transformers.MT5ForConditionalGeneration(sizes).save_pretrained(folder)
    rows = [{"src": r.src, "mt": r.mt, "score": r.score} for r in translations.scored(30)]
    write_table("scored.csv", rows)
    write_table("delivery.csv", rows[:2])


def pages():
    write_questions("replies.jsonl", questions(3))
    write_jsonl("runs.jsonl", runs.labelled(2))


def readers():
    write_jsonl("labelled.jsonl", [*labelled(8)])
    write_jsonl("new.jsonl", [row | {"response": row["reply"]} for row in labelled(1)])
    flan = "lytang/MiniCheck-Flan-T5-Large", transformers.AutoModelForSeq2SeqLM, "t5"
    checkpoint(*flan, **T5, decoder_start_token_id=0)
    checkpoint("my-checker", transformers.AutoModelForSequenceClassification, "deberta-v2", **SIZES)


def traffic():
    write_questions("beliefs.jsonl", questions(900))
    write_questions("labelled-this-week.jsonl", questions(60, seed=1))
    names = {"gold": "good", "lead": "bad"}
    reviews = [
        {"prompt": b.prompt, "samples": [names.get(t, "mixed") for t in b.texts], "gold": "good"}
        for b in questions(40)
    ]
    write_jsonl("reviews.jsonl", reviews)
    write_jsonl("new.jsonl", reviews[:2])
    write_table(
        "questions.csv", [{"question": bots.question(n), "answer": "red"} for n in range(90)]
    )


def serving():
    prudent.Policy(threshold=0.6).save("policy.json")


STAND_INS = [asking, checking, choosing, claims, default_metric, pages, readers, serving, traffic]


def mark(sheet):
    """Fill in a sheet as the made-up rows' own labels have it."""
    if sheet.endswith(".xlsx"):
        import openpyxl

        header, *rows = (book := openpyxl.load_workbook(sheet)).worksheets[0].iter_rows()
        response, correct = map([cell.value for cell in header].index, ("response", "correct"))
        for row in rows[:600]:
            row[correct].value = "yes" if row[response].value == "gold" else "no"
        return book.save(sheet)
    beliefs = [*prudent.read_beliefs("answers.jsonl"), *prudent.read_beliefs("later.jsonl")]
    truth = {(b.id, c["text"]): c["correct"] for b in beliefs for c in b.extra["claims"]}
    with Path(sheet).open(encoding="utf-8-sig") as table:
        rows = [*csv.DictReader(table)]
    return write_table(sheet, [r | {"correct": truth[r["id"], r["claim"]]} for r in rows])


def test_no_example_is_fenced_as_output():
    for page in (page for page in PAGES if page.parent.name != "benchmarks"):
        assert not re.search(r"^prudent |prudent\.\w+\(", "".join(blocks(page, "text")), re.M), page


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "shell")], ids=lambda p: p.name)
def test_commands(page, cli, endpoint, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    next(make for make in STAND_INS if make.__name__ == page.stem.replace("-", "_"))()
    endpoint.respond = bots.respond if page.stem in ("checking", "traffic") else endpoint.respond
    real, remote = loading.load, prudent.load_model("mock", base_url=endpoint.url)
    monkeypatch.setattr(loading, "load", lambda spec: real(spec) if spec.base_url else remote)
    monkeypatch.setattr(listening, "listen", lambda *_: None)
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    written = "".join(blocks(page, "shell")).replace("\\\n", "")
    written = re.sub(r"http://[\w.]+:8080/v1|\bURL\b", endpoint.url, written)
    written = written.replace("-m small", f"-m small --base-url {endpoint.url}")
    for program, *words in (shlex.split(line, comments=True) for line in written.splitlines()):
        if program == "prudent":
            is_served = "serve" in words or "--serve" in words
            is_cascade = "cascade.json" in words and is_served
            more = ["--port", "0"] * is_served + ["--base-url", endpoint.url] * is_cascade
            result = cli(*words, *more)
            assert result.status == 0, (words, result.err)
            if words[0] == "label" and not is_served:
                mark(words[-1])


def run(code, names):
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if (awaited := eval(compile(code, "manual", "exec", flags), names)) is not None:
        asyncio.run(awaited)


@pytest.mark.parametrize("name", ["checking", "readers", "your-program"])
def test_python_beside_a_client(name, endpoint):
    from langchain_openai import ChatOpenAI

    endpoint.respond = bots.respond
    names = {"prudent": prudent, "name": "m1", "messages": QUESTION, "completion": "red"}
    names |= {"client": openai.OpenAI(base_url=endpoint.url, api_key="none"), "run": print}
    names |= {"llm_with_tools": ChatOpenAI(model="m1", base_url=endpoint.url, api_key="none")}
    names |= {"passages": ["Bin 1 is red."], "hand_to_a_person": pytest.fail}
    names["completion"] = names["client"].chat.completions.create(model="m1", messages=QUESTION)
    if name == "readers":
        endpoint.script()  # as the bot cannot quote, the local reader decides
    for code in blocks(ROOT / f"docs/{name}.md", "py"):
        run(code, names)
    assert (names.get("checked") or names["answer"]).confidence > 0.7


def test_requests_to_a_server(serve, endpoint):
    endpoint.respond, page = bots.respond, ROOT / "docs/serving.md"
    served, names = serve(*endpoint.flags), {"openai": openai, "messages": QUESTION}
    [code] = blocks(page, "py")
    run(code.replace("http://localhost:8000", served.url), names)
    assert names["reply"].prudent["confidence"] > 0.7
    [curl] = (own for own in blocks(page, "shell") if own.startswith("curl"))
    _, address, _, body = shlex.split(curl.replace("\\\n", ""))
    endpoint.script()
    url = address.replace("localhost:8000", served.url)
    assert urllib3.request("POST", url, json=json.loads(body)).json()["text"] == "Grover"


def langchain(shop):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    model = ChatOpenAI(model="m", base_url=shop.url, api_key="none")
    names = {"create_agent": create_agent, "InMemorySaver": InMemorySaver, "Command": Command}
    return names | {"model": model, "config": {"configurable": {"thread_id": "1"}}}


def openai_agents(shop):
    import agents

    client = openai.AsyncOpenAI(base_url=shop.url, api_key="none")
    model = agents.OpenAIChatCompletionsModel("m", client)
    return vars(agents) | {"model": model, "tools": [*map(agents.function_tool, shop.functions())]}


def pydantic_ai(shop):
    from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=shop.url, api_key="none"))
    names = {own.__name__: own for own in (Agent, DeferredToolRequests, DeferredToolResults)}
    return names | {"model": model}


@pytest.mark.parametrize("framework", [langchain, openai_agents, pydantic_ai])
def test_an_approved_call_runs_in_each_framework(framework, endpoint, capsys):
    (shop := Shop(endpoint)).says(*DOUBTFUL)
    gate, *others = blocks(ROOT / "docs/agents.md", "py")
    [code] = (own for own in others if f"agents.{framework.__name__} " in own)
    names = {"prudent": prudent, "asked": ASKED, "tools": shop.functions()} | framework(shop)
    run(gate + code, names)
    assert "42" in capsys.readouterr().out
    assert shop.refunds == [("A-1041", 42)]
