import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import prudent
from prudent import Belief, InputError, ModelError
from prudent.models.onnx.encoders import TextEncoder
from prudent.models.pytorch import encoders
from tests.support.files import sentences

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The cat sat.",
    " A cat was sitting there! ",
    "Straße 猫",
    "Stocks fell sharply on Monday.",
]


@pytest.mark.real_model
def test_bertscore_equals_the_package(monkeypatch):
    from bert_score import BERTScorer

    monkeypatch.setattr(encoders, "_TILE_ON_CPU", 20)
    pairs = [(one, other) for one in TEXTS for other in TEXTS]
    due = BERTScorer(model_type=SMALL, num_layers=4).score(*map(list, zip(*pairs, strict=True)))[2]
    ours = prudent.utility(f"bertscore:{SMALL}@4")
    assert ours.matrix(TEXTS, TEXTS) == pytest.approx(due.view(4, 4).numpy(), abs=1e-4)
    assert ours.matrix(TEXTS[2:], TEXTS) == pytest.approx(due.view(4, 4)[2:].numpy(), abs=1e-4)
    assert ours.matrix(["", " "], ["", "cat"]).tolist() == [[0, 0], [0, 0]]


@pytest.mark.real_model
def test_cosine_is_of_mean_pooled_states_and_aggregates_exactly():
    network, tokenizer = (
        kind.from_pretrained(SMALL) for kind in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    with torch.inference_mode():
        means = torch.cat([network(**tokenizer(t, return_tensors="pt"))[0].mean(1) for t in TEXTS])
    due = torch.cosine_similarity(means[:, None], means, dim=2).numpy()
    form = f"cosine:{SMALL}"
    assert prudent.utility(form).matrix(TEXTS, TEXTS) == pytest.approx(due, abs=1e-5)
    for rule in ("aggregate", "centroids"):
        how = {"centroids": 2} if rule == "centroids" else {}
        found = prudent.decide(Belief("q", TEXTS), rule, utility=form, diagonal=True, **how)
        assert found.scores == pytest.approx(due.mean(1), abs=1e-5)
    assert prudent.decide(Belief("The market dropped.", TEXTS), "rerank", utility=form).index == 3


@pytest.mark.real_model
@pytest.mark.parametrize("form", [f"cosine:{SMALL}", f"bertscore:{SMALL}@1"])
def test_each_text_is_encoded_once_and_a_cut_one_is_reported(form, monkeypatch):
    encoded, read = [], TextEncoder.read

    def counted(self, texts, *more, **named):
        encoded.extend(texts)
        return read(self, texts, *more, **named)

    monkeypatch.setattr(TextEncoder, "read", counted)
    pool = [*dict.fromkeys(sentences(20)), "word " * 900 + "yes", "word " * 900 + "no"]
    decision = prudent.decide(Belief("q", pool * 2), "pruning", utility=form)
    assert len(encoded) == len(set(encoded)) > 10
    assert "2 texts were cut there" in decision.notes[0]


@pytest.mark.real_model
def test_a_cross_encoder_reads_the_sample_first():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    inputs = transformers.AutoTokenizer.from_pretrained(name)(
        TEXTS[3], TEXTS[0], return_tensors="pt"
    )
    found = prudent.utility(f"cross-encoder:{name}").matrix(TEXTS[:2], TEXTS[2:])
    assert found[0, 1] == pytest.approx(network(**inputs).logits.item(), abs=1e-4)
    with pytest.raises(ModelError, match="gives 3 numbers"):
        prudent.utility("cross-encoder:cross-encoder/nli-deberta-v3-xsmall").matrix(["a"], ["b"])


@pytest.mark.parametrize("embedding_size", [None, 4])
def test_a_checkpoint_in_bleurts_own_layout(tmp_path, embedding_size):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cat", "dog"]
    shape = {"vocab_size": 7, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    shape |= {"intermediate_size": 8, "initializer_range": 1.0}
    config = transformers.BertConfig(**shape, num_labels=1)
    if embedding_size:
        config = transformers.RemBertConfig(**shape, num_labels=1, input_embedding_size=4)
    network = transformers.AutoModelForSequenceClassification.from_config(config).eval()
    weights = {
        key.replace(f"{config.model_type}.", "bleurt.").replace(
            "embedding_hidden_mapping_in", "embedding_projection"
        ): value
        for key, value in network.state_dict().items()
    }
    save_file(weights, tmp_path / "model.safetensors")
    stored = shape | {"model_type": "bleurt", "embedding_size": embedding_size}
    (tmp_path / "config.json").write_text(json.dumps(stored))
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    due = network(torch.tensor([[2, 6, 3, 5, 3]]), token_type_ids=torch.tensor([[0, 0, 0, 1, 1]]))
    found = prudent.utility(f"cross-encoder:{tmp_path}").matrix(["Cat"], ["dog"])
    assert found == pytest.approx(np.array([[due.logits.item()]]), abs=1e-5)


def test_an_encoder_with_no_known_layer_is_not_guessed_at():
    with pytest.raises(InputError, match="name one, as in bertscore:some/model@9"):
        prudent.utility("bertscore:some/model")
