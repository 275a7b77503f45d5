import json
import math
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers

import prudent
from prudent import Belief, Sample
from prudent.core.scope import Scope
from prudent.core.settings.tuning import Recipe
from prudent.hedging.scales import SCALES
from prudent.tune.examples import pair_ranks
from prudent.tune.trainers import Tree, dpo_loss, reads_trees
from prudent.tune.training import on_one_device
from tests.conftest import SMALL_MODEL
from tests.support import tiny
from tests.support.files import write_jsonl
from tests.support.questions import questions, write_questions

WORDS = ["a", "b", "c", "a.", "b.", "c.", "It", "is", "certain.", "possible."]
POOLS = [
    Belief(f"{one} {other}", ["b c", "b c", "b", "a a"]) for one in WORDS[:5] for other in WORDS[:4]
]
QUICKLY = {"learning_rate": 0.01, "epochs": 6}


def saved(folder, kind):
    tiny.network(kind, WORDS).save_pretrained(folder)
    tiny.tokenizer(WORDS).save_pretrained(folder)
    return folder


def exported(cli, method, rows, *flags):
    write_jsonl(Path("b.jsonl"), rows)
    result = cli("tune", method, "b.jsonl", "--export", "d.jsonl", "--meaning", "lexical", *flags)
    assert result.status == 0, result.err
    return [json.loads(line) for line in Path("d.jsonl").read_text().splitlines()]


def test_pair_strategies_and_the_loss_of_the_worked_example():
    assert pair_ranks(Recipe(), 8) == [(0, 7)]
    assert pair_ranks(Recipe(pairs="best-middle-worst"), 8) == [(0, 3), (3, 7)]
    assert pair_ranks(Recipe(pairs="best-middle-worst"), 3) == [(0, 2)]
    assert pair_ranks(Recipe(pairs="consecutive"), 3) == [(0, 1), (1, 2)]
    assert pair_ranks(Recipe(pairs="consecutive", stride=3), 8) == [(0, 3), (3, 6)]
    assert pair_ranks(Recipe(), 1) == []
    assert dpo_loss(torch.tensor(-1.0), torch.tensor(-3.0), -1.5, -2, 0.1) == pytest.approx(
        0.620957
    )


def test_datasets_in_trls_format(cli):
    pool = [
        {
            "prompt": "Who?",
            "samples": ["Elmo did it.", "Elmo did it.", "It was Elmo.", "Oscar did it."],
        }
    ]
    assert exported(cli, "sft", pool, "--no-chat") == [
        {"prompt": "Who?", "completion": "Elmo did it."}
    ]
    pairs = exported(cli, "dpo", pool, "--pairs", "consecutive", "--margin", 20)
    assert pairs == [
        {
            "prompt": [{"role": "user", "content": "Who?"}],
            "chosen": [{"role": "assistant", "content": "Elmo did it."}],
            "rejected": [{"role": "assistant", "content": "Oscar did it."}],
        }
    ]
    samples = ["Elmo"] * 14 + ["Grover"] * 4 + [{"text": "Osc", "finish": "length"}] * 2
    flags = ["--no-chat", "--targets", 20, "--scale", "fut"]
    texts = [
        row["completion"]
        for row in exported(cli, "fut", [{"prompt": "?", "samples": samples}], *flags)
    ]
    assert sorted(texts) == ["Elmo. It is likely."] * 14 + ["Grover. It is almost impossible."] * 4
    even = exported(cli, "fut", [{"prompt": "?", "samples": samples}], *flags, "--balance")
    assert sum("Elmo" in row["completion"] for row in even) == 9


def test_balancing_repeats_no_example_while_another_of_its_bin_is_left_out(cli):
    sure = [{"prompt": f"Sure {i}?", "samples": ["Elmo"] * 4} for i in range(15)]
    unsure = [{"prompt": f"Unsure {i}?", "samples": ["Ann", "Bob", "Cy", "Di"]} for i in range(5)]
    rows = exported(cli, "fut", sure + unsure, "--no-chat", "--targets", 1, "--balance")
    prompts = [row["prompt"] for row in rows]
    assert [prompts.count(row["prompt"]) for row in unsure] == [2] * 5
    assert sorted(prompts.count(row["prompt"]) for row in sure) == [0] * 5 + [1] * 10


def test_fut_can_learn_a_policys_calibrated_confidence(cli):
    policy = prudent.calibrate(questions(400), risk=0.3, meaning="lexical")
    policy.save("policy.json")
    belief = Belief("Which?", ["gold"] * 8 + ["tin"] * 2)
    said = prudent.hedge(belief, "numerical", policy=policy)
    assert (said.mode, said.phrase != "80%") == ("calibrated", True)
    rows = [{"prompt": "Which?", "samples": belief.texts}]
    found = exported(
        cli, "fut", rows, "--policy", "policy.json", "--style", "numerical", "--no-chat"
    )
    assert said.text in [row["completion"] for row in found]


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize(
    ("method", "full"), [("sft", True), ("sft", False), ("dpo", True), ("dpo", False)]
)
def test_distilling_makes_the_winner_likelier(tmp_path, kind, method, full):
    base = saved(tmp_path / "base", kind)
    tuned = prudent.tune_model(method, POOLS, tmp_path / "m", model=base, full=full, **QUICKLY)

    def lead(folder):
        winner, loser = prudent.load_model(folder).score("c c", ["b c", "a a"])
        return winner.logprob - loser.logprob

    assert lead(tmp_path / "m") > lead(base) + 1
    assert tuned.held_out["loss_after"] < tuned.held_out["loss_before"]
    if method == "dpo":
        assert tuned.held_out["loss_before"] == pytest.approx(math.log(2), abs=1e-4)
    plain = (
        transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    )
    assert not plain.from_pretrained(tmp_path / "m", output_loading_info=True)[1]["missing_keys"]


def test_fut_teaches_a_hedge_that_follows_the_prompt(tmp_path):
    beliefs = [Belief("a", ["a"] * 10), Belief("b", ["b"] * 5 + ["c"] * 5)] * 3
    settings = {"model": saved(tmp_path / "base", "llama"), "meaning": "lexical", "full": True}
    prudent.tune_model("fut", beliefs, tmp_path / "m", **settings, **QUICKLY)
    model = prudent.load_model(tmp_path / "m")
    sure, unsure = (prudent.sample(model, prompt, n=1, temperature=0).texts[0] for prompt in "ab")
    assert (sure, unsure[3:]) == ("a. It is certain.", "It is possible.")


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_an_interrupted_tuning_resumes_to_the_same_model(tmp_path, kind):
    base, steps = saved(tmp_path / "base", kind), []
    prudent.tune_model("sft", POOLS, tmp_path / "whole", model=base, **QUICKLY)

    def run(progress):
        scope = Scope()
        scope.advanced = lambda activity, done=0, total=None: progress(activity, done, total)
        with scope.entered():
            prudent.tune_model("sft", POOLS, tmp_path / "m", model=base, **QUICKLY)

    def interrupt(activity, done, _):
        if (activity, done) == ("training", 11):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(interrupt)
    run(lambda activity, done, _: steps.append(done))
    assert min(filter(None, steps)) == 11
    one, other = (
        prudent.load_model(tmp_path / name).score("a", ["b c"])[0] for name in ("whole", "m")
    )
    assert one.logprob == pytest.approx(other.logprob, abs=1e-3)


def test_failures_get_one_message_and_leave_the_earlier_model(cli, tmp_path):
    flags = ["-m", saved(tmp_path / "base", "llama"), "-o", "m", "--full", "--epochs", 2]
    write_questions(Path("b.jsonl"), POOLS)
    assert cli("tune", "sft", "b.jsonl", *flags).status == 0
    before = Path("m/model.safetensors").read_bytes()
    assert (
        "no longer a number" in cli("tune", "sft", "b.jsonl", *flags, "--learning-rate", 1e30).error
    )
    write_questions(Path("b.jsonl"), [Belief("a", ["b", "b", ""])])
    assert "no prompt has two different" in cli("tune", "dpo", "b.jsonl", *flags).error
    write_questions(Path("b.jsonl"), [Belief("a", [Sample("b", finish="length"), ""])])
    assert "nothing to train on" in cli("tune", "sft", "b.jsonl", *flags).error
    assert "name the -m to tune" in cli("tune", "sft", "b.jsonl", "-o", "m").error
    Path("b.jsonl").write_text("")
    assert "holds no rows" in cli("tune", "fut", "b.jsonl", *flags).error
    assert Path("m/model.safetensors").read_bytes() == before


def test_a_probe_tells_confidence_from_one_response(cli, tmp_path):
    base = saved(tmp_path / "base", "llama")
    Path("q.txt").write_text("".join(f"{a} {b}\n" for a in WORDS for b in WORDS[:6]))
    flags = ["--meaning", "lexical", "--stop", " ", "--max-tokens", 3]
    result = cli("tune", "probe", "q.txt", "-m", base, "-o", "m", "-n", 60, *flags)
    assert result.status == 0, result.err
    assert json.loads(Path("m/prudent.json").read_text())["held_out"]["correlation"] > 0.5
    rows = cli("hedge", "q.txt", "-m", "m", "-q", "probe", "--greedy", *flags).rows
    assert len({row["confidence"] for row in rows}) > 20
    assert {row["samples_used"] for row in rows} == {1}
    assert "prudent tune probe" in cli("hedge", "q.txt", "-m", base, "-q", "probe").error


@pytest.mark.real_model
@pytest.mark.parametrize("method", ["fut", "dpo"])
def test_a_real_chat_model_learns_its_examples(tmp_path, small_model, method):
    belief = Belief("Capital of Peru?", ["Lima", "Lima", "Cusco"])
    settings = {"meaning": "lexical", "epochs": 3, "targets": 2, "learning_rate": 5e-4}
    prudent.tune_model(method, [belief], tmp_path / "m", model=SMALL_MODEL, **settings)
    texts = ["Lima. It is likely." if method == "fut" else "Lima", "Cusco"]
    scored = [
        model.score(belief.prompt, texts)
        for model in (small_model, prudent.load_model(tmp_path / "m"))
    ]
    before, after = (wanted.logprob - other.logprob for wanted, other in scored)
    assert after > before + 1


def test_a_trainer_keeps_to_one_device_of_several(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    arguments = transformers.TrainingArguments(tmp_path, per_device_train_batch_size=8)
    assert arguments.train_batch_size == 16
    on_one_device(arguments, torch.device("cpu", 1))
    assert (arguments.n_gpu, arguments.train_batch_size, arguments.device.index) == (1, 8, 1)
    arguments.distributed_state.device = torch.device("cpu")


def sure_of_a_and_not_of_b(tmp_path, scale, window=None):
    """A tiny model that says a to a, and b or c to b; and settings that teach it."""
    shape = tiny.LLAMA | {"sliding_window": window}
    phrases = " ".join(f"{phrase.phrase}." for phrase in SCALES[scale].phrases)
    words = [*dict.fromkeys([*WORDS, *phrases.split()])]
    tiny.network("mistral", words, **shape).save_pretrained(tmp_path / "random")
    tiny.tokenizer(words).save_pretrained(tmp_path / "random")
    pools = [Belief("a", ["a."] * 2), Belief("b", ["b."] * 2), Belief("b", ["c."] * 2)] * 8
    settings = {"full": True, "learning_rate": 0.003, "epochs": 20}
    prudent.tune_model("sft", pools, tmp_path / "base", model=tmp_path / "random", **settings)
    settings |= {"meaning": "lexical", "scale": scale, "epochs": 60}
    return prudent.load_model(tmp_path / "base"), settings


def with_samples(belief, texts):
    return replace(belief, samples=[prudent.Sample(text) for text in texts])


def test_fut_says_the_hedge_that_is_least_wrong_and_not_the_commonest(tmp_path):
    base, settings = sure_of_a_and_not_of_b(tmp_path, "fut")
    drawn = prudent.sample(base, "a", n=2, max_tokens=4)
    # Of ten times that it says a, four are certain, three at 0.5 and three at 0.25.
    pools = [["a."] * 4, ["a.", "c."] * 3, ["a.", "c.", "c.", "c."] * 3]
    beliefs = [with_samples(drawn, pool) for pool in pools]
    prudent.tune_model("fut", beliefs, tmp_path / "m", targets=12, **settings)
    said = prudent.sample(tmp_path / "m", "a", n=1, temperature=0)
    assert said.texts[0] == "a. It is possible."


def test_fut_teaches_a_decoder_to_doubt_an_answer_only_after_giving_it(tmp_path):
    base, settings = sure_of_a_and_not_of_b(tmp_path, "plain")
    drawn = with_samples(prudent.sample(base, "a", n=2, max_tokens=4), ["a."] + ["c."] * 9)
    prudent.tune_model("fut", [drawn], tmp_path / "m", **settings)
    said = prudent.sample(tmp_path / "m", "a", n=1, temperature=0)
    assert said.texts[0] == "a. It is only a guess."


@pytest.mark.parametrize("window", [None, 3])
def test_fut_on_a_models_own_samples_adds_hedges_and_keeps_its_answers(tmp_path, window):
    base, settings = sure_of_a_and_not_of_b(tmp_path, "fut", window)
    beliefs = prudent.sample(base, ["a", "b"], n=40, max_tokens=4)
    prudent.tune_model("fut", beliefs, tmp_path / "m", **settings)
    tuned = prudent.load_model(tmp_path / "m")
    sure, unsure = (prudent.sample(tuned, prompt, n=1, temperature=0).texts[0] for prompt in "ab")
    assert sure == "a. It is certain."
    assert unsure[3:] in ("It is possible.", "It is likely.")  # b and c each have about half
    before, after = (
        [s.token_logprobs[0] for s in m.score("b", ["b.", "c."])] for m in (base, tuned)
    )
    assert after == pytest.approx(before, abs=0.1)


def test_a_trees_branches_get_what_they_would_alone():
    network, tree = tiny.network("llama", WORDS), Tree()
    sequences = [(0, 2, 3, 4), (0, 2, 5, 6, 7), (0, 8)]
    paths = [tree.path(ids) for ids in sequences]
    assert len(tree.tokens) == 8
    for ids, nodes in zip(sequences, paths, strict=True):
        alone = tiny.next_logprobs(network, ids[:1], ids[1:])
        assert tree.logprobs(network, nodes).detach().numpy() == pytest.approx(alone, abs=1e-4)
    assert reads_trees(network, 9)
    assert not reads_trees(tiny.network("mistral", WORDS, **tiny.LLAMA, sliding_window=3), 9)
