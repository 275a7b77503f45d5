"""A certificate, a run and a cache name the very model that was used, and load no other."""

import json
import pickle
import time
from dataclasses import replace
from pathlib import Path

import pytest

import prudent
from prudent import Belief, InputError, ModelId, Pipeline, Policy
from prudent.core.identity import ModelSpec, difference
from prudent.models import loading
from prudent.models.loading import identify
from prudent.readers.llm import LmJudge
from tests.support import tiny
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl
from tests.support.judge import weighing
from tests.support.questions import questions, write_questions

LEXICAL = {"meaning": "lexical"}


@pytest.fixture
def folder(cli):
    return tiny.saved("model")


def drawn_by(model, count=150):
    origin = model.origin(prudent.Sampling(max_tokens=4))
    return [replace(belief, origin=origin) for belief in questions(count)]


@pytest.mark.parametrize(
    "name",
    ["tokenizer.json", "chat_template.jinja", "generation_config.json", "prudent.json"],
)
def test_a_folders_fingerprint_holds_what_shapes_its_output(folder, name):
    before = identify(ModelSpec(name=folder, device="cpu"))
    Path(folder, "notes.txt").write_text("mine")
    assert identify(ModelSpec(name=folder, device="cpu")) == before
    with Path(folder, name).open("a") as file:
        file.write(" ")
    assert identify(ModelSpec(name=folder, device="cpu")) != before


def test_what_was_calibrated_or_drew_is_what_loads(cli, folder):
    beliefs = drawn_by(prudent.load_model(folder, dtype="bfloat16"))
    prudent.calibrate(beliefs, "agreement", risk=0.4, output="p.json", **LEXICAL)
    assert cli("ask", "a b", "--policy", "p.json", "--json").rows[0]["certified"]
    assert not cli("ask", "a", "--policy", "p.json", "--json", "--dtype", "float32").rows[0][
        "certified"
    ]

    write_jsonl("in.jsonl", [{"prompt": " ".join("a" * n)} for n in range(1, 7)])
    cli("sample", "in.jsonl", "-m", folder, "--dtype", "bfloat16", "-n", 30, "-o", "b.jsonl")
    assert cli("sample", "b.jsonl", "-n", 31).rows[0]["origin"]["dtype"] == "bfloat16"
    assert cli("quantify", "b.jsonl", "-q", "eigenscore", "--meaning", "lexical").status == 0
    assert [spec.dtype for spec in loading._loaded] == ["bfloat16"]
    prudent.tune_model("probe", "b.jsonl", "probed", **LEXICAL)
    assert json.loads(Path("probed/prudent.json").read_text())["dtype"] == "bfloat16"


def test_a_hub_model_loads_at_its_commit_and_an_endpoint_never_from_a_file():
    assert ModelSpec.of(ModelId("org/m", "abc123", "float16"), device=None).revision == "abc123"
    with pytest.raises(InputError, match="base_url"):
        ModelSpec.of(ModelId("m", endpoint="http://localhost:1/v1"), device=None)


def test_a_folder_that_has_changed_is_not_taken_for_the_model_that_drew(folder, caplog):
    belief = prudent.sample(prudent.load_model(folder), "a", n=3)
    Path(folder, "chat_template.jinja").write_text("{{ messages[0].content }}")
    with pytest.raises(InputError, match="the local model that drew"):
        prudent.quantify(belief, "eigenscore", **LEXICAL)
    assert "no longer holds" in caplog.text


def test_a_run_records_the_dtype_that_it_ran_in(cli, folder):
    cli("sample", write_jsonl("in.jsonl", [{"prompt": "a"}]), "-m", folder, "-o", "b.jsonl")
    assert json.loads(Path(".b.jsonl.prudent/run.json").read_text())["dtype"] == "float32"


@pytest.mark.parametrize("settings", [{"quantifier": "p-true"}, {"utility": "lm"}], ids=str)
def test_a_judge_in_another_precision_is_another_judge(folder, settings):
    judges = [ModelSpec(name=folder, dtype=dtype) for dtype in ("float32", "bfloat16")]
    policies = [Policy(**settings, **LEXICAL).replace(judge_model=judge) for judge in judges]
    before, now = (Pipeline(policy).depends_on("certificate") for policy in policies)
    assert "dtype" in difference(before, now)
    policies[1].save("p.json")
    assert Pipeline(Policy.load("p.json")).depends_on("certificate") == now


@pytest.mark.parametrize("has_its_own_key", [True, False])
def test_an_endpoints_judge_is_asked_for_by_the_library(cli, endpoint, has_its_own_key):
    endpoint.respond = lambda r: weighing(**{"True" if '"gold"\n' in r.prompt else "False": 1})
    judge = prudent.load_model("mock", base_url=endpoint.url)
    prudent.calibrate(
        questions(99), "p-true", risk=0.4, judge_model=judge, output="p.json", **LEXICAL
    )
    stored = json.loads(Path("p.json").read_text())
    if not has_its_own_key:  # as in a file from before there was one
        stored = {k: v for k, v in stored.items() if k != "judge"} | {"format_version": 3}
        stored["scoring"]["edition"] = stored["calibration"]["settings"]["edition"] = 2
    write_jsonl("p.json", [stored])
    [belief], policy = questions(1, seed=1), Policy.load("p.json")
    with pytest.raises(InputError, match=f"judge_base_url` {endpoint.url}"):
        prudent.answer(belief, policy=policy)
    assert prudent.answer(belief, policy=policy, judge_base_url=endpoint.url).certified


def test_an_endpoints_verdicts_expire_and_no_verdict_is_not_kept(endpoint, monkeypatch):
    def asked():
        judge = LmJudge(ModelSpec(name="mock", base_url=endpoint.url))
        return judge.chance(["Is it?"], "Yes", "No").tolist()[0]

    drawn = completion(*[choice("Hmm")] * 10)
    endpoint.script(weighing(Hmm=1), drawn, weighing(Yes=1), weighing(No=1))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    assert [str(asked()) for _ in range(3)] == ["nan", "1.0", "1.0"]
    now += 86_400
    assert asked() == 0


def test_samples_that_name_no_model_are_said_to_be_unchecked():
    policy = prudent.calibrate(questions(200), risk=0.3, **LEXICAL)
    [answer] = Pipeline(policy).answer(questions(1, seed=1, n=14))
    assert (answer.certified, answer.samples_used) == (True, 10)
    assert "not checked" in answer.notes[-1]
    [fewer] = Pipeline(policy, first_n=5).answer(questions(1, seed=1))
    assert not fewer.certified


def test_a_pipeline_pickles_with_its_model(folder):
    pipeline = Pipeline(Policy(**LEXICAL).replace(max_tokens=5), prudent.load_model(folder))
    assert pickle.loads(pickle.dumps(pipeline)).answer([Belief("a")]) == pipeline.answer(
        [Belief("a")]
    )


def test_a_strict_server_refuses_a_policy_that_does_not_cover_its_model(cli, serve, endpoint):
    endpoint.respond = lambda r: completion(*[choice("gold")] * r.body.get("n", 1))
    for name in ("mock", "other"):
        beliefs = drawn_by(prudent.load_model(name, base_url=endpoint.url))
        flags = ["--risk", 0.3, "--meaning", "lexical", "-o", f"{name}.json"]
        cli("calibrate", write_questions("in.jsonl", beliefs), *flags)
    other = [*endpoint.flags, "--policy", "other.json"]
    assert "model 'other', not 'mock'" in cli("serve", "--port", 0, "--strict", *other).error
    described = serve(*other).call("/v1/policy").json()
    assert (described["promise"], "'other'" in described["uncertified"]) == (None, True)

    strict = serve(*endpoint.flags, "--policy", "mock.json", "--strict")
    Path("other.json").replace("mock.json")
    assert strict.call("/v1/policy/reload", {}).status == 400
    assert strict.chat().prudent["certified"]
    as_json = {"messages": [{"role": "user", "content": "q"}], "prudent": {"n": 3}}
    assert strict.call("/v1/chat/completions", as_json).status == 400
