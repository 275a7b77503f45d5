"""The quantifiers that need no judge, against the worked examples and plain sums."""

import math
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import sentence_chrf

import prudent
from prudent import Belief, InputError, Sample, UndefinedScoreError
from prudent.quantifiers import consistency
from prudent.quantifiers.consistency import skeleton
from prudent.quantifiers.registry import QUANTIFIERS
from tests.support import tiny
from tests.support.files import write_jsonl
from tests.support.judge import saying
from tests.support.nli import TableNli, by_groups

GRAPHS = ["degree", "eigenvalue", "eccentricity", "kernel-entropy"]
BY_NLI = [name for name in QUANTIFIERS.names() if QUANTIFIERS[name].needs == ("meaning",)]


def sample(text, *chances):
    logprobs = tuple(map(math.log, chances))
    tokens = tuple(f" {word}" for word in text.split())
    return Sample(text, token_logprobs=logprobs, token_entropies=chances, tokens=tokens)


def value(samples, name, **settings):
    return prudent.quantify(Belief(None, samples), name, **{"meaning": "lexical"} | settings)


def sharply(*groups):
    together = {(a, b) for group in groups for a in group for b in group}
    nli = TableNli(lambda a, b: [1, 0, 0] if (a, b) in together else [0, 0, 1])
    return {"meaning": "nli", "nli_model": nli}


@pytest.mark.parametrize(
    ("name", "due"),
    [("sequence-logprob", -1.897120), ("average-surprisal", 0.948560), ("average-entropy", 0.4)],
)
def test_of_the_response(name, due):
    samples = [sample("other", 0.1), sample("x y", 0.5, 0.3)]
    assert value(samples, name, response="x y") == pytest.approx(due, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "due"),
    [
        ("monte-carlo-entropy", 1.436151),
        ("semantic-entropy-weighted", 0.598270),
        ("semantic-entropy-per-token", 0.474139),
    ],
)
def test_of_the_samples_probabilities(name, due):
    samples = [*map(sample, "XXYZ", [0.4, 0.4, 0.1, 0.2])]
    assert value(samples, name, **sharply("XY")) == pytest.approx(due, abs=1e-5)


def test_weights_do_not_underflow():
    samples = [Sample("x", logprob=-2000), Sample("y", logprob=-2001)]
    due = -sum(p * math.log(p) for p in (0.731059, 0.268941))
    assert value(samples, "semantic-entropy-weighted") == pytest.approx(due, abs=1e-5)


@pytest.mark.parametrize(
    ("samples", "due"),
    [
        ("XXYZ", [0.375, 2, 1, 1.111975]),
        ("XXXX", [0, 1, 0, 0.754147]),
        ("XZVW", [0.75, 4, 1.732051, math.log(4)]),
    ],
)
def test_graph_measures(samples, due):
    found = [value(list(samples), name, **sharply("XY")) for name in GRAPHS]
    assert found == pytest.approx(due, abs=1e-5)


def test_eigenscore():
    assert consistency.log_volume(np.eye(3)[:2]) == pytest.approx(-0.547309, abs=1e-5)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_hidden_states_are_those_of_each_sample_alone(kind):
    network, belief = tiny.network(kind), Belief("a b", ["c a b", "", "b", "c a b"])
    due = []
    for ids in ([4, 2, 3], [], [3], [4, 2, 3]):
        inputs = {"input_ids": [[0, 2, 3, *ids]]}
        if kind == "t5":
            inputs = {"input_ids": [[0, 2, 3]], "decoder_input_ids": [[0, *ids]]}
        output = network(
            **{k: torch.tensor(v) for k, v in inputs.items()}, output_hidden_states=True
        )
        due.append(output["decoder_hidden_states" if kind == "t5" else "hidden_states"][1][0, -1])
    due = consistency.log_volume(torch.stack(due).detach().double().numpy())
    assert prudent.quantify(belief, "eigenscore", model=tiny.model(network)) == pytest.approx(
        due, abs=1e-3
    )


def test_sar():
    samples = [sample("v w x y z", *[0.5] * 5), sample("v w x y q", *[0.25] * 5)]  # ROUGE-L 0.8
    assert value(samples, "sar") == pytest.approx(-5.646452, abs=1e-5)


def test_sar_weighs_tokens_by_what_leaving_them_out_changes():
    assert value([sample("x !", 0.5, 0.001)], "sar") == pytest.approx(math.log(2))


def test_cocoa():
    samples = [sample("x y", 0.5, 0.3), sample("x z", 0.1, 0.1)]
    assert value(samples, "cocoa", response="x y") == pytest.approx(1.897120 / 4, abs=1e-5)
    assert value(samples[1:] * 2, "cocoa") == 0


def test_a_response_that_is_no_sample_is_scored_by_the_model():
    model = tiny.model()
    belief = prudent.sample(model, "a", n=2, max_tokens=1)
    due = tiny.next_logprobs(tiny.network(), [0, 2], [3, 4])[[0, 1, 2], [3, 4, 1]].sum()
    found = prudent.quantify(belief, "sequence-logprob", response="b c", model=model)
    assert found == pytest.approx(due, abs=1e-4)
    with pytest.raises(UndefinedScoreError, match="no local model scores it"):
        prudent.quantify(Belief("a", belief.samples), "sequence-logprob", response="b c")


@given(st.lists(st.lists(st.sampled_from("xyz"), max_size=4).map(" ".join), min_size=2, max_size=8))
def test_lexical_consistency_equals_rouge_score(texts):
    rouge = RougeScorer(["rougeL"])
    pairs = [a == b or rouge.score(a, b)["rougeL"].fmeasure for a, b in permutations(texts, 2)]
    assert value(texts, "lexical-consistency") == pytest.approx(np.mean(pairs))


def test_syntactic_consistency_sees_form_and_not_content():
    assert skeleton("Elmo pushed the 2 birds.") == "name ed determiner number word mark46"
    assert (
        value(
            ["Elmo pushed the bird.", "Oscar kicked a bin."],
            "syntactic-consistency",
        )
        == 1
    )
    assert value(["Elmo pushed the bird.", "42"], "syntactic-consistency") == 0


def test_self_consistency_keeps_unparsable_samples_in_the_denominator():
    samples = ["some", "some", "some", "3 + 4 = 7", "It is 7.0", "8"]
    assert value(samples, "self-consistency", extract="number") == pytest.approx(2 / 6)
    found = prudent.answer(Belief("q", samples), meaning="lexical", extract="number")
    assert found.answer in ("3 + 4 = 7", "It is 7.0")
    assert found.alternatives == (("", 3 / 6), ("7", 2 / 6), ("8", 1 / 6))


def test_soft_measures_average_both_directions():
    chances = {"xy": [0.6, 0.3, 0.1], "yx": [0.2, 0.3, 0.5]}
    nli = {"meaning": "nli", "nli_model": TableNli(lambda a, b: chances[a + b]), "response": "x"}
    assert value(["x", "y", ""], "logical-consistency", **nli) == pytest.approx(1 - 0.3 / 3)
    assert value(["x", "y", ""], "response-degree", **nli) == pytest.approx(1.4 / 3)


def test_related_prompts(endpoint):
    endpoint.respond = lambda request: saying(request, "No")
    related = [
        {"relation": "same", "answer": "yes."},
        {"relation": "same", "answer": "No"},
        {"relation": "opposite", "prompt": "Is it not?"},
    ]
    belief = Belief("Is it?", ["Yes"], extra={"related": related})
    model = prudent.load_model("mock", base_url=endpoint.url)
    found = prudent.quantify(belief, "related-consistency", meaning="lexical", model=model)
    assert found == pytest.approx(2 / 3)


def test_consensus_goes_by_words_for_phrases_and_by_meaning_for_sentences():
    nli = by_groups("xy")
    by_nli = {"meaning": "nli", "nli_model": nli}
    assert value(list("xxyz"), "consensus", response="x", **by_nli) == pytest.approx(
        (3 * 0.5 + 3 * 2**-1.5 + 0.5) / 7
    )
    assert not nli.calls
    sentences = ["word " * 14 + end for end in "xxyz"]
    spelling = np.mean([sentence_chrf(sentences[0], [text]).score / 100 for text in sentences])
    due = (3 * 0.75 + 3 * math.exp(-0.562335) + spelling) / 7
    assert value(sentences, "consensus", **by_nli) == pytest.approx(due, abs=1e-5)
    assert value(list("xxxx"), "consensus", response="y", **by_nli) == pytest.approx(6 / 7)
    assert value(list("xxxx"), "consensus", response="z", **by_nli) == 0


def test_stored_clusters_stand_in_for_a_model():
    belief = Belief("q", list("wxyz"), extra={"c": [7, 7, "other", 7]})
    nli = TableNli(pytest.fail)
    assert prudent.quantify(belief, "agreement", clusters="c", nli_model=nli) == 0.75
    with pytest.raises(UndefinedScoreError, match="no stored cluster"):
        prudent.quantify(belief, "agreement", clusters="c", nli_model=nli, response="v")


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in QUANTIFIERS.names()
        if QUANTIFIERS[name].fewest_samples
        and {"judge", "adequacy", "embeddings", "hidden-states"}.isdisjoint(QUANTIFIERS[name].needs)
    ],
)
def test_the_declared_direction_is_the_real_one(name):
    equal = value([sample("x", 0.9)] * 5, name)
    varied = value([sample(text, 0.2) for text in ("v", "Wy", "3", "the", "is")], name)
    assert (equal > varied) == (QUANTIFIERS[name].direction == "confidence")
    assert equal != varied


def test_all_nli_quantifiers_together_ask_no_more_than_the_dearest():
    nli = by_groups("xy")
    for name in BY_NLI:
        prudent.quantify(Belief("q", ["x", "y", "X.", "z", "", "w"]), name, nli_model=nli)
    assert len(nli.pairs) == len(set(nli.pairs)) == 4 * 3


def test_unmet_needs_name_those_that_would_work(cli):
    write_jsonl("in.jsonl", [{"prompt": "q", "samples": ["x", "y"]}])
    for name, need in (("average-surprisal", "log-probability"), ("p-true", "--judge-model")):
        cause, working = cli("quantify", "in.jsonl", "-q", name).error.split("would work: ")
        assert need in cause
        assert "semantic-entropy" in working.split(", ")
        assert not {"p-true", "sar", "eigenscore"} & set(working.split(", "))


def test_one_row_without_logprobs_is_null_and_the_others_are_scored(cli):
    write_jsonl("in.jsonl", [{"samples": ["x"]}, {"samples": [{"text": "x", "logprob": -2}]}])
    first, second = cli("quantify", "in.jsonl", "-q", "sequence-logprob").rows
    assert (first["scores"]["sequence-logprob"], second["scores"]["sequence-logprob"]) == (None, -2)
    assert "needs log-probabilities" in first["notes"][0]


def test_too_many_samples_for_a_matrix_are_refused():
    with pytest.raises(InputError, match="at most 1,024 samples"):
        value(["x"] * 1025, "eigenvalue")


def test_the_list_has_every_quantifier(cli):
    [listed] = cli("list", "--json").rows
    assert list(listed["quantifiers"]) == QUANTIFIERS.names()
    assert listed["quantifiers"]["sar"]["direction"] == "uncertainty"
    assert "p-true" in cli("list").out


@pytest.mark.real_model
def test_every_quantifier_on_a_real_belief(cli, small_model, monkeypatch):
    monkeypatch.setattr("prudent.models.loading.load", lambda _: small_model)
    asked = Belief(
        "What is the capital of France?",
        extra={"related": [{"relation": "same", "answer": "Paris"}]},
    )
    belief = prudent.sample(small_model, asked, n=3, max_tokens=9)
    assert ["".join(sample.tokens) for sample in belief.samples] == list(belief.texts)
    prudent.write_beliefs("in.jsonl", [belief])
    embedder = ["--embedding-model", "sentence-transformers/all-MiniLM-L6-v2"]
    [row] = cli("quantify", "in.jsonl", "-q", "all", *embedder).rows
    assert list(row["scores"]) == [
        n for n in QUANTIFIERS.names() if n not in ("probe", "groundedness")
    ]
    assert {name for name, found in row["scores"].items() if found is None} <= {
        "verbalised-confidence"
    }


@pytest.mark.real_model
def test_tokens_that_split_a_character_still_spell_the_text(small_model):
    [scored] = small_model.score("Say it.", ["Tromsø 🙂 龘"])
    assert "".join(scored.tokens) == scored.text
    assert len(scored.tokens) == len(scored.token_logprobs)
