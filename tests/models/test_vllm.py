import os
import sys
from collections import Counter

import pytest
import torch
from scipy.stats import chisquare

import prudent
from tests.support import fake_vllm, tiny


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", fake_vllm)
    return prudent.load_model(tiny.saved(tmp_path), runtime="vllm")


def test_its_samples_follow_the_model_and_can_be_topped_up(model):
    belief = prudent.sample(model, "a b", n=200, max_tokens=1)
    due = tiny.enumerate_responses(tiny.network(), [0, 2, 3], 1)
    counts = Counter(sample.token_ids for sample in belief.samples)
    assert chisquare([counts[ids] for ids in due], [200 * p for p in due.values()]).pvalue > 0.001
    assert prudent.sample(model, belief.first(5), n=9).samples == belief.samples[:9]


def test_its_log_probabilities_and_endings_are_those_of_the_other_runtimes(model):
    samples = prudent.sample(model, "a b", n=12, max_tokens=5, stop=["c"], temperature=0.8).samples
    for sample in (*samples, *model.score("a b", ["b a"])):
        ids = sample.token_ids
        plain = tiny.next_logprobs(tiny.network(), [0, 2, 3], ids)[range(len(ids)), ids]
        assert sample.token_logprobs == pytest.approx(plain, abs=1e-5)
        assert sample.finish == ("stop" if ids[-1] in (tiny.END, 4) else "length")
        assert ("c" in sample.text, sample.token_entropies) == (False, None)


@pytest.mark.parametrize("asked", [{"epsilon": 0.02}, {"beam": True}, {"temperature": 0.001}])
def test_a_setting_that_it_lacks_is_refused(model, asked):
    with pytest.raises(prudent.InputError, match=f"`{next(iter(asked))}`"):
        prudent.sample(model, "a", **asked)


def test_without_it_the_install_command_is_given(cli):
    assert "[vllm]" in cli("ask", "Where?", "--runtime", "vllm").error


def test_every_stop_string_applies_though_it_takes_four(model):
    one, five = (
        prudent.sample(model, "a b", n=12, max_tokens=5, stop=stop).texts
        for stop in (["c"], [*"wxyz", "c"])
    )
    assert five == one != prudent.sample(model, "a b", n=12, max_tokens=5).texts


def test_a_prompt_is_held_to_the_context_that_fits_its_memory(model):
    with pytest.raises(prudent.InputError, match="context holds 100"):
        prudent.sample(model, "a " * 90, max_tokens=20)


def test_it_logs_to_standard_error_and_runs_in_this_process(model):
    assert os.environ["VLLM_LOGGING_STREAM"] == "ext://sys.stderr"
    assert os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] == "0"


def test_a_worker_takes_its_own_gpu_and_leaves_room_there(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", fake_vllm)
    monkeypatch.setenv("PRUDENT_WORKER", "3")
    folder = tiny.saved(tmp_path)
    engine = fake_vllm.LLM(folder, max_model_len=-1)
    monkeypatch.setattr(fake_vllm, "LLM", lambda _, **given: engine.options.update(given) or engine)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (60e9, 80e9))
    prudent.load_model(folder, runtime="vllm", batch_memory=5)
    assert engine.options["device_ids"] == [1]
    assert engine.options["gpu_memory_utilization"] == pytest.approx(48 / 80)
    assert engine.options["kv_cache_memory_bytes"] == 5e9
