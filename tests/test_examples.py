import runpy
import sys
from pathlib import Path

import pytest

import prudent
from tests.support import tiny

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


@pytest.mark.parametrize("method", ["sft", "dpo"])
def test_trl_alone_trains_on_an_export(method, tmp_path, monkeypatch):
    base, dataset = tiny.saved(tmp_path / "base"), tmp_path / "d.jsonl"
    beliefs = [prudent.Belief("a ", ["b", "b", "c"])]
    prudent.tune_model(method, beliefs, dataset, model=base, export=True)
    monkeypatch.setattr(sys, "argv", ["", base, str(dataset), str(tmp_path / "m")])
    runpy.run_path(str(EXAMPLES / "train_exported.py"))
    before, after = (prudent.load_model(m).score("a", ["b"])[0] for m in (base, tmp_path / "m"))
    assert after.logprob > before.logprob
