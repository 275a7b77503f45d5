import ast
import asyncio
import inspect
import itertools
import json
import runpy
import sys
from pathlib import Path

import pytest

import prudent
from tests.support import tiny
from tests.support.endpoint import choice, completion

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("script", "shows"),
    [
        ("certify_and_serve", "Certified: True"),
        ("pick_a_translation", "Chosen:     Die alte Brücke"),
        ("hedge_a_long_answer", "opera singer (unconfirmed)."),
        ("score_translations", "review copy"),
    ],
)
def test_each_job_runs(script, shows, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{script}.py"))
    assert shows in capsys.readouterr().out


@pytest.fixture
def hosted(endpoint, monkeypatch):
    """Clients find the mock by the environment. Of any ten samples in a row, eight say Oslo."""
    cities = itertools.cycle(["Oslo"] * 4 + ["Bergen"])

    def one(request):
        city = next(cities)
        call = {"name": "book_train", "arguments": json.dumps({"city": city})}
        calls = {"tool_calls": [{"id": "1", "type": "function", "function": call}]}
        return choice(None, message=calls) if "tools" in request.body else choice(city)

    endpoint.respond = lambda r: completion(*(one(r) for _ in range(r.body.get("n", 1))), model="m")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")


@pytest.mark.real_model
@pytest.mark.usefixtures("hosted")
@pytest.mark.parametrize(
    ("script", "shows"),
    [
        ("check_a_rag_function", "Oslo\nConfidence 81%, from 6 calls"),
        ("check_a_langchain_chain", "20%  Bergen"),
        ("check_a_tool_call", """'{"city": "Oslo"}'} with confidence 90%"""),
    ],
)
def test_one_added_line_checks_a_reply(script, shows, capsys):
    runpy.run_path(str(EXAMPLES / f"{script}.py"))
    assert shows in capsys.readouterr().out


@pytest.mark.real_model
@pytest.mark.usefixtures("hosted")
def test_the_notebook_runs_and_shows_its_results():
    cells, names = json.loads((EXAMPLES / "answer_a_frame.ipynb").read_text())["cells"], {}

    async def run(source):
        """As a kernel does, it allows `await` and shows a closing expression."""
        *lines, last = source
        if isinstance(ast.parse(last).body[0], ast.Expr):
            last = f"shown = {last}"
        code = compile("".join([*lines, last]), "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(waiting := eval(code, names)):
            await waiting
        return names.pop("shown")._repr_html_() if "shown" in names else None

    async def kernel():
        return [await run(cell["source"]) for cell in cells if cell["cell_type"] == "code"]

    _, table, answer, frame = asyncio.run(kernel())
    assert ("2 rows" in table, "Bergen" in answer, "<td>0.7" in frame) == (True, True, True)


@pytest.mark.parametrize("method", ["sft", "dpo"])
def test_trl_alone_trains_on_an_export(method, tmp_path, monkeypatch):
    base, dataset = tiny.saved(tmp_path / "base"), tmp_path / "d.jsonl"
    beliefs = [prudent.Belief("a ", ["b", "b", "c"])]
    prudent.tune_model(method, beliefs, dataset, model=base, export=True)
    monkeypatch.setattr(sys, "argv", ["", base, str(dataset), str(tmp_path / "m")])
    runpy.run_path(str(EXAMPLES / "train_exported.py"))
    before, after = (prudent.load_model(m).score("a", ["b"])[0] for m in (base, tmp_path / "m"))
    assert after.logprob > before.logprob
