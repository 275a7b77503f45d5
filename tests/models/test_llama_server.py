"""Against a real llama-server, which `.ci/run` starts; the same weights here are the reference."""

import math
import os

import pytest
from scipy.stats import binomtest

import prudent
from tests.support.files import write_jsonl
from tests.support.llama_server import SLOTS, URL_VARIABLE

URL = os.environ.get(URL_VARIABLE)
FRANCE = "What is the capital of France?"

pytestmark = [pytest.mark.real_model, pytest.mark.skipif(not URL, reason=f"needs {URL_VARIABLE}")]


@pytest.fixture
def served():
    return prudent.load_model("any-name", base_url=URL)


def test_more_samples_than_slots_with_the_logprobs_of_transformers(served, small_model):
    belief = prudent.sample(served, FRANCE, n=2 * SLOTS + 2, max_tokens=12)
    assert belief.origin.caveats == ()
    assert len(set(belief.texts)) > 2
    ended = next(s for s in belief.samples if s.finish == "stop" and s.text.endswith("is Paris."))
    [local] = small_model.score(FRANCE, [ended.text])
    assert ended.token_logprobs == pytest.approx(local.token_logprobs, abs=0.05)
    assert (ended.logprob_kind, ended.caveat) == ("raw", None)
    assert served.usage["completion_tokens"] >= sum(
        len(s.token_logprobs or ()) for s in belief.samples
    )


def test_the_servers_own_truncation_is_off(served):
    """Under its defaults "The" opens nearly every reply, whatever its log-probability says."""
    samples = prudent.sample(served, "Capital of France?", n=200, max_tokens=1).samples
    openings = [sample for sample in samples if sample.text == "The"]
    assert binomtest(len(openings), 200, math.exp(openings[0].logprob)).pvalue > 1e-3
    assert len({sample.text for sample in samples}) > 5


def test_stop_strings_and_the_plain_completion_route(served):
    belief = prudent.sample(served, "1, 2, 3,", n=1, temperature=0, chat=False, stop=["6"])
    assert (belief.texts[0].strip(), belief.samples[0].finish) == ("4, 5,", "stop")


def test_a_file_with_a_prompt_too_long_is_sampled_topped_up_and_answered(cli):
    write_jsonl("in.jsonl", [{"prompt": FRANCE}, {"prompt": "word " * 900}, {"prompt": "2+2?"}])
    command = f"sample in.jsonl -m x --base-url {URL} --max-tokens 10 -o b.jsonl".split()
    result = cli(*command, "-n", 3)
    assert result.status == 1
    assert "in.jsonl, line 2" in result.err
    assert "context size" in result.err
    three = list(prudent.read_beliefs("b.jsonl"))
    cli(*command, "-n", 6)
    six = list(prudent.read_beliefs("b.jsonl"))
    assert [len(belief.samples) for belief in six] == [6, 0, 6]
    assert six[0].samples[:3] == three[0].samples
    answers = cli("answer", "b.jsonl", "--meaning", "lexical").rows
    assert "Paris" in answers[0]["answer"]
    assert "error" in answers[1]


def test_a_served_judge_weighs_options_as_transformers_does(served, small_model):
    asked = ["Is Paris in France? Reply Yes or No."]
    due = small_model.weigh_options(asked, ["Yes", "No"])
    assert served.weigh_options(asked, ["Yes", "No"]) == pytest.approx(due, abs=0.02)
