"""With no extra, nothing but the declared dependencies is needed."""

import subprocess
import sys
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.files import write_jsonl
from tests.support.judge import saying

ROOT = Path(__file__).parents[1]
PROGRAM = """
import asyncio, importlib.util, sys
import prudent
from prudent.cli.main import run

extras = "torch transformers pandas polars datasets langchain_core openai anthropic litellm fastapi"
assert not [*filter(importlib.util.find_spec, extras.split())]
print(prudent.check(lambda messages, seed: "Oslo", "Where?", "Oslo").signals[-1].value)
model = prudent.load_model("mock", base_url=sys.argv[1])
answers = asyncio.run(prudent.aio.answer([{"question": "Where?"}], model=model))
print(round(answers[0].confidence, 2), flush=True)
sys.exit(run(["answer", sys.argv[2], "-m", "mock", "--base-url", sys.argv[1], "--format", "lines"]))
"""


def needed(requirements):
    """What pip would install for these, among the distributions that are at hand."""
    found, waiting = {}, [(line, "") for line in requirements]
    while waiting:
        line, extra = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker is None or wanted.marker.evaluate({"extra": extra}):
            distribution = metadata.distribution(wanted.name)
            if (key := (distribution.name, *wanted.extras)) not in found:
                found[key] = distribution
                more = distribution.requires or ()
                waiting += [(line, extra) for line in more for extra in ("", *wanted.extras)]
    return found.values()


def test_the_core_runs_in_an_environment_of_only_its_dependencies(endpoint, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tops = {d.locate_file(file.parts[0]) for d in needed(declared) for file in d.files}
    for top in (ROOT / "src/prudent", *tops):
        if top.name not in ("..", "__pycache__"):
            (packages / top.name).symlink_to(top)
    endpoint.respond = lambda request: saying(request, "Oslo", "Oslo", "Rome", "Oslo", "Oslo")
    write_jsonl(questions := tmp_path / "q.jsonl", [{"prompt": "Where?"}])
    command = [tmp_path / "env/bin" / Path(sys.executable).name, "-I", "-c", PROGRAM]
    done = subprocess.run([*command, endpoint.url, questions], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == "1.0\n0.74\nOslo, I think.\n"
