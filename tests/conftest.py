import json
import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import settings

import prudent
from prudent.cli.main import run
from prudent.core import notes
from prudent.models import loading
from tests.support.browser import browser, page  # noqa: F401
from tests.support.endpoint import Endpoint
from tests.support.serving import serve  # noqa: F401

# No client library may fetch a price list or report home.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LANGSMITH_TRACING="false")
os.environ.update(LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True", LITELLM_MODE="PRODUCTION")
os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", PYDANTIC_AI_NO_BANNER="1")

if not shutil.which("nvidia-smi"):  # Triton reads this when it is imported
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test reads the user's key or comparison cache."""
    os.environ["PRUDENT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("OPENAI_API_KEY", None)


@pytest.fixture(autouse=True)
def _fresh_process_state():
    notes._said.cache_clear()
    loading._loaded.clear()


@pytest.fixture(scope="session")
def small_model():
    return prudent.load_model(SMALL_MODEL, device="cpu")


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def error(self):
        """The one message of a run that was refused."""
        assert self.status == 2, self
        [message] = [line for line in self.err.splitlines() if not line.startswith("note: ")]
        assert message.startswith("error: ")
        return message


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        notes._said.cache_clear()
        loading._loaded.clear()
        capsys.readouterr()
        return Result(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return invoke
