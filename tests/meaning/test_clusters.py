import itertools
import random

import numpy as np
import pytest
import torch
import transformers

import prudent
from prudent import Belief, InputError, ModelError, Sample
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.readers.nli import NliClassifier
from tests.support import tiny
from tests.support.nli import CONTRADICTS, ENTAILS, NEUTRAL, TableNli, by_groups


@pytest.mark.parametrize("seed", range(20))
def test_rounds_give_the_clusters_of_a_walk_even_if_entailment_is_not_transitive(seed):
    chance = random.Random(seed)
    entails = {pair: chance.random() < 0.7 for pair in itertools.product("bcdefg", repeat=2)}
    samples = chance.choices("bcdefg", k=12)
    firsts, expected = [], []
    for text in samples:
        joins = [
            text == first or (entails[first, text] and entails[text, first]) for first in firsts
        ]
        expected.append(joins.index(True) if any(joins) else len(firsts))
        firsts += [] if any(joins) else [text]
    nli = TableNli(lambda a, b: ENTAILS if entails[a, b] else NEUTRAL)
    assert prudent.clusters(Belief("q", samples), nli_model=nli) == expected
    assert len(nli.pairs) == len(set(nli.pairs))


def test_the_model_is_asked_only_what_is_open():
    nli = by_groups(["Elmo", "him"])
    samples = ["Elmo", "elmo.", "", "Oscar", "him", " ", Sample("No.", refusal="No."), "Elmo"]
    assert prudent.clusters(Belief("Who?", samples), nli_model=nli) == [0, 0, 1, 2, 0, 1, 1, 0]
    assert nli.calls == [
        [("Who? Elmo", "Who? Oscar"), ("Who? Elmo", "Who? him")],
        [("Who? him", "Who? Elmo")],
    ]


def test_batches_span_beliefs_and_answers_are_kept_apart_by_question():
    nli = by_groups()
    prudent.decide([Belief(f"q{i}", ["x", "y"]) for i in range(5)], "meaning", nli_model=nli)
    assert [len(call) for call in nli.calls] == [5]


def test_lexical_meaning_folds_only_what_cannot_matter():
    same = ["The Beatles", "beatles.", '"Beatles!"', "**the  beatles**"]
    different = ["-5", "5", "3.5", "35", ".5", "C++", "C", "C#", "A", "vitamin A", "vitamin", "?"]
    found = prudent.clusters(Belief("q", same + different), meaning="lexical")
    assert found == [0] * 4 + list(range(1, 13))
    assert prudent.clusters(Belief("q", ["caf\u00e9", "cafe\u0301"]), meaning="lexical") == [0, 0]


def test_a_long_prompt_is_shortened_with_a_note(caplog):
    nli = by_groups()
    prudent.clusters(Belief("x" * 5000 + " Who?", ["p", "q"]), nli_model=nli)
    assert nli.pairs[0][0].endswith("Who? p")
    assert "last 400 characters" in caplog.text


def test_a_faulty_model_is_named():
    with pytest.raises(ModelError, match="3 probabilities"):
        prudent.clusters(
            Belief("q", ["p", "q"]), nli_model=TableNli(lambda *_: [np.nan, *CONTRADICTS[1:]])
        )


def saved_classifier(folder, labels):
    shape = tiny.SHAPE | {
        "vocab_size": 5,
        "intermediate_size": 8,
        "id2label": dict(enumerate(labels)),
    }
    network = transformers.BertForSequenceClassification(transformers.BertConfig(**shape))
    network.classifier.weight.data.zero_()
    network.classifier.bias.data = torch.tensor([0.6, 0.3, 0.1][: len(labels)]).log()
    network.save_pretrained(folder)
    tokenizer = tiny.tokenizer()
    tokenizer.pad_token = "<s>"
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_label_order_is_read_from_the_config(tmp_path):
    model = NliClassifier(saved_classifier(tmp_path, ["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]))
    assert model.probabilities([("a", "b")])[0] == pytest.approx([0.1, 0.6, 0.3])


def test_another_kind_of_classifier_is_refused(tmp_path):
    with pytest.raises(ModelError, match="not an NLI model: its labels are good, bad"):
        NliClassifier(saved_classifier(tmp_path, ["good", "bad"]))


@pytest.mark.real_model
def test_the_real_classifier_equals_transformers_on_single_pairs():
    pairs = [
        ("A dog is running.", "An animal is moving."),
        ("It rained. " * 70 + "Nobody came.", "Everyone came."),
        ("Yes", "No"),
    ]
    network = transformers.AutoModelForSequenceClassification.from_pretrained(DEFAULT_NLI_MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_NLI_MODEL)
    with torch.inference_mode():
        logits = torch.cat([network(**tokenizer(*p, return_tensors="pt")).logits for p in pairs])
    expected = logits.softmax(1)[:, [1, 2, 0]].numpy()
    assert NliClassifier(DEFAULT_NLI_MODEL).probabilities(pairs) == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.real_model
def test_real_clusters_and_no_silent_truncation(caplog):
    belief = Belief("Who pushed Big Bird?", ["Elmo did it.", "It was Elmo.", "Oscar did it."])
    assert prudent.clusters(belief) == [0, 0, 1]
    long = Belief("q", ["word " * 900 + "oak", "word " * 900 + "elm"])
    prudent.clusters(long, meaning="nli")
    assert "only the start" in caplog.text
    with pytest.raises(InputError, match="reads 512"):
        prudent.quantify(long, "agreement", meaning="nli-plain")
