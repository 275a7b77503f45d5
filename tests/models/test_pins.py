"""Default models are loaded at their pinned commits, and restrictive licences are noted."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

import prudent
from prudent.core.settings import defaults
from prudent.models import encoders
from prudent.models.encoders import LazyModel
from prudent.models.identity import revision_of
from tests.models.test_onnx import saved_decoder, saved_encoder
from tests.support import fake_vllm

ROOT = Path(__file__).parents[2]
PINNED, NEWER = "1" * 40, "2" * 40


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Put a model in an offline hub cache, where the branch main has moved on to a broken one."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setitem(defaults.PINNED_COMMITS, "maker/model", PINNED)

    def publish(folder):
        repository = tmp_path / "hub/models--maker--model"
        shutil.copytree(folder, repository / "snapshots" / PINNED)
        for path in shutil.copytree(folder, repository / "snapshots" / NEWER).iterdir():
            path.write_text("broken")
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(NEWER)
        return "maker/model"

    return publish


@pytest.mark.parametrize("runtime", ["pytorch", "onnx", "vllm"])
def test_a_language_model_ignores_a_newer_upload(published, tmp_path, monkeypatch, runtime):
    if runtime == "vllm":
        monkeypatch.setitem(sys.modules, "vllm", fake_vllm)
    name = published(saved_decoder(tmp_path / "made")[0])
    model = prudent.load_model(name, runtime=runtime)
    assert model.origin(prudent.Sampling()).revision == PINNED
    assert revision_of(name, "main") == NEWER


@pytest.mark.parametrize("on_onnx", [False, True])
def test_an_encoder_ignores_a_newer_upload(published, tmp_path, monkeypatch, on_onnx):
    monkeypatch.setattr(encoders, "onnx_suits", lambda _: on_onnx)
    folder = saved_encoder(tmp_path / "made", "bert")
    name = published(folder)
    vectors = [encoders.embedder(str(one), "cpu", None).vectors(["a b"]) for one in (name, folder)]
    assert vectors[0] == pytest.approx(vectors[1])
    assert LazyModel(name, lambda _: None).signature == f"{name}@{PINNED}"


def test_every_default_model_is_pinned_and_has_its_licence_in_the_docs():
    named = {
        v
        for v in vars(defaults).values()
        if isinstance(v, str) and re.fullmatch(r"[\w-]+/[\w.-]+", v)
    }
    assert len(named) >= 8
    assert named <= defaults.PINNED_COMMITS.keys()
    rows = (ROOT / "docs/licences.md").read_text().splitlines()
    for name, commit in defaults.PINNED_COMMITS.items():
        assert any(f"`{name}`" in row and commit[:7] in row for row in rows), name
    for record in (ROOT / "src/prudent/metric/built_in").glob("*/prudent.json"):
        for encoder in json.loads(record.read_text())["encoders"]:
            assert encoder["revision"] == defaults.PINNED_COMMITS[encoder["name"]]


@pytest.mark.parametrize(
    ("load", "name", "is_noted"),
    [
        (prudent.load_metric, "Unbabel/wmt22-cometkiwi-da", True),
        (prudent.load_metric, "Unbabel/XCOMET-XL", True),
        (prudent.load_metric, "Unbabel/wmt22-comet-da", False),
        (prudent.load_model, "facebook/nllb-200-distilled-600M", True),
        (prudent.load_model, "facebook/m2m100_418M", False),
    ],
)
def test_a_non_commercial_model_is_noted_before_it_is_fetched(
    published, caplog, load, name, is_noted
):
    with pytest.raises(prudent.ModelError):
        load(name)
    assert ("forbids commercial use" in caplog.text) == is_noted
