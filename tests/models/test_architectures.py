"""Every kind of network gets a plain pass's numbers, by the tree or by a stated fallback."""

import numpy as np
import pytest
import torch

import prudent
from prudent import Belief
from prudent.models.pytorch.decoder import decoder_prefix
from tests.support import tiny
from tests.support.tiny import LLAMA, SHAPE, T5

LETTERS = "abcdefghijklmnopqrstuvwxyz"
WIDE = {"initializer_range": 0.2}
BART = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "init_std": 0.2}
BART |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "decoder_start_token_id": 0}
LONGROPE = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 8}
LONGROPE |= {"short_factor": [1.0] * 4, "long_factor": [1.0] * 4, "factor": 4.0}

# kind, its shape, and what the note must give as the reason if it falls back
NETWORKS = [
    ("llama", LLAMA, None),
    ("qwen2", LLAMA, None),
    ("qwen3", LLAMA | {"head_dim": 16}, None),
    ("phi3", LLAMA, None),
    ("gpt2", SHAPE | WIDE | {"scale_attn_by_inverse_layer_idx": True}, None),
    ("gpt_neox", SHAPE | WIDE | {"intermediate_size": 48}, None),
    ("opt", SHAPE | {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.2}, None),
    ("mixtral", LLAMA | {"num_local_experts": 3}, None),
    ("mistral", LLAMA | {"sliding_window": 64}, None),
    ("t5", T5, None),
    ("bart", BART, None),
    ("mistral", LLAMA | {"sliding_window": 8}, "window of 8 tokens"),
    ("gemma3_text", LLAMA | {"head_dim": 8, "sliding_window": 8}, "window of 8 tokens"),
    ("gemma2", LLAMA | {"head_dim": 8}, "softcap"),
    ("llama", LLAMA | {"rope_parameters": LONGROPE, "max_position_embeddings": 32}, "rescales"),
    ("bloom", SHAPE | WIDE, "because"),
    ("mamba", {"hidden_size": 32, "num_hidden_layers": 2} | WIDE, "because"),
    ("lfm2", LLAMA | {"layer_types": ["conv", "full_attention"]}, "another kind"),
]


def assert_plain_numbers(network, belief, prefix=(0,), tolerance=1e-4):
    prompt = tiny.tokenizer(LETTERS).encode(belief.prompt)
    for sample in belief.samples:
        ids = sample.token_ids
        plain = tiny.next_logprobs(network, prompt, ids[:-1], prefix)
        assert sample.token_logprobs == pytest.approx(plain[range(len(ids)), ids], abs=tolerance)
        assert sample.token_entropies == pytest.approx(
            -(np.exp(plain) * plain).sum(1), abs=tolerance
        )
        assert sample.logprob == pytest.approx(sum(sample.token_logprobs), abs=1e-4)
        assert sample.logprob_kind == "raw"


@pytest.mark.parametrize(("kind", "shape", "reason"), NETWORKS, ids=[n[0] for n in NETWORKS])
def test_stored_numbers_equal_a_plain_forward_pass(kind, shape, reason, caplog):
    network = tiny.network(kind, LETTERS, **shape)
    prompts = [Belief("a b c d e f g"), Belief("a b z")]
    beliefs = prudent.sample(tiny.model(network, LETTERS), prompts, n=6, max_tokens=12, top_k=3)
    for belief in beliefs:
        assert_plain_numbers(network, belief)
    notes = [record.message for record in caplog.records if record.name == "prudent"]
    if reason is None:
        assert notes == []
    else:
        assert "plain loop" in notes[0]
        assert reason in notes[0]


def test_tokens_that_meet_outside_attention_are_caught_by_the_trial(caplog):
    network = tiny.network("llama", LETTERS)
    network.model.layers[0].mlp.register_forward_hook(lambda _, __, out: out + 0.1 * out.cumsum(1))
    belief = prudent.sample(tiny.model(network, LETTERS), "a b c", n=4, max_tokens=6)
    assert "plain loop (no cache)" in caplog.text
    assert "differed from a plain forward pass" in caplog.text
    assert_plain_numbers(network, belief)


def test_a_forced_first_token_is_part_of_the_start():
    network = tiny.network("bart", LETTERS, **BART)
    network.generation_config.forced_bos_token_id = 7
    assert decoder_prefix(network) == [0, 7]
    belief = prudent.sample(tiny.model(network, LETTERS), "a b", n=4, max_tokens=5)
    assert_plain_numbers(network, belief, prefix=(0, 7))


def test_half_precision_stays_on_the_tree(caplog):
    network = tiny.network("llama", LETTERS).to(torch.bfloat16)
    belief = prudent.sample(tiny.model(network, LETTERS), "a b c", n=4, max_tokens=6)
    assert "plain loop" not in caplog.text
    assert belief.origin.dtype == "bfloat16"
    assert_plain_numbers(network, belief, tolerance=0.2)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_a_gpu_draws_what_the_cpu_draws(kind):
    network = tiny.network(kind, LETTERS)
    on_cpu = prudent.sample(tiny.model(network, LETTERS), "a b c", n=32, top_p=0.9)
    on_gpu = prudent.sample(tiny.model(network.cuda(), LETTERS), "a b c", n=32, top_p=0.9)
    assert on_gpu.texts == on_cpu.texts
    assert_plain_numbers(network.cpu(), on_gpu, tolerance=1e-3)


def test_a_list_of_strings_is_several_prompts():
    model = tiny.model(tiny.network("llama", LETTERS, **LLAMA), LETTERS)
    drawn = prudent.sample(model, ["a b", "c"], context="d", n=3, max_tokens=4)
    alone = [prudent.sample(model, p, context="d", n=3, max_tokens=4) for p in ("a b", "c")]
    assert [(b.prompt, b.texts) for b in drawn] == [(b.prompt, b.texts) for b in alone]
