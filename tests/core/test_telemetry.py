"""No library reports to its maker unless the user says so. None of this uses the network."""

import json
import os
import subprocess
import sys

import pytest

OFF = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
# It prints the environment at the first import of a library that reports, and stops there.
HOOK = """
import json, os, sys

class Hook:
    def find_spec(self, name, *_):
        if name in ("onnxruntime", "huggingface_hub", "transformers", "trl", "vllm", "ray"):
            print(json.dumps(dict(os.environ)), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Hook())
"""


@pytest.fixture
def printed(tmp_path):
    def run(program, **variables):
        dropped = (*OFF, "DO_NOT_TRACK", "DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
        kept = {name: value for name, value in os.environ.items() if name not in dropped}
        environment = kept | {"HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"} | variables
        return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)

    return run


@pytest.mark.parametrize(
    "program",
    [
        "import prudent.models.onnx.graphs",
        "import prudent.models.vllm",
        "import prudent; prudent.load_model(runtime='onnx')",
        # This is how a worker process or a Ray actor first meets Prudent.
        "import pickle; pickle.loads(b'cprudent.jobs.workers\\nrelayed\\n.'); import trl",
    ],
)
def test_every_switch_is_set_before_a_library_is_imported(printed, program):
    assert json.loads(printed(HOOK + program)).items() >= OFF.items()


def test_the_users_own_variables_stay(printed):
    own = {"ORT_DISABLE_TELEMETRY": "0", "RAY_USAGE_STATS_ENABLED": "1"}
    seen = json.loads(printed(HOOK + "import prudent, onnxruntime", **own))
    assert seen.items() >= (OFF | own).items()


@pytest.mark.parametrize("own", [{}, {"HF_HUB_DISABLE_TELEMETRY": "0"}])
def test_a_hub_client_that_was_imported_first_stops_naming_torch(printed, own):
    program = """
from huggingface_hub.utils import build_hf_headers
print("torch" in build_hf_headers()["user-agent"])
import prudent
print("torch" in build_hf_headers()["user-agent"])
"""
    assert printed(program, **own).split() == ["True", str(bool(own))]
