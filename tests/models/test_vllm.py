import sys
from collections import Counter

import pytest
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
