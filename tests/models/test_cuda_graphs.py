"""The decoder for CUDA against plain passes: on a GPU if there is one, and otherwise simulated.

Triton's interpreter is slow, so most simulated tests attend with `plain_attention`, to which the
kernels are held here.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers

import prudent
from prudent.core.errors import ModelError
from prudent.models.local.decoding import Streams, stream_keys
from prudent.models.pytorch import choice, hub
from prudent.models.pytorch.decoder import response_logits
from prudent.models.pytorch.encoders import PairClassifier
from tests.support import tiny

pytest.importorskip("triton")

from prudent.models.pytorch import cuda_graphs, kernels
from tests.support import fake_cuda

pytestmark = pytest.mark.gpu

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
LETTERS = "abcdefghijklmnopqrstuvwxyz"
PROMPTS = ["a b c d e f g h i j k l", "a b z"]
NETWORKS = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 16},
    "mistral": {"sliding_window": 9},
    "phi": {"hidden_size": 80},
    "phi3": {"hidden_size": 96, "sliding_window": 10},
    "smollm3": {"no_rope_layer_interval": 2},
    "gemma3_text": {"head_dim": 8, "sliding_window": 8},
    "gpt_neox": {},
}


def plain_attention(query, key, value, scale, window, pool, tiles, table, written):
    out = query.new_full((query.shape[1], len(query), value.shape[2]), torch.nan)
    for first, count, start, length in tiles.tolist():
        for row in range(first, first + count):
            slots = [*range(start, start + length), *table[row, : int(written) + 1].tolist()]
            keys, values = pool[0, :, :, : key.shape[2]], pool[1, :, :, : value.shape[2]]
            keys[:, slots[-1]], values[:, slots[-1]] = key[:, row], value[:, row]
            keys, values = keys[:, slots[-window:]], values[:, slots[-window:]]
            scores = query[:, row].unflatten(0, (len(key), -1)) @ keys.mT * scale
            out[row] = (scores.softmax(-1) @ values).flatten(0, 1)
    return out


@pytest.fixture
def cuda(monkeypatch):
    if DEVICE.type == "cpu":
        monkeypatch.setattr(kernels, "attend", plain_attention)
        monkeypatch.setattr(choice, "_race_on", lambda _: choice._race_on_host)
        fake_cuda.install(monkeypatch)


def network(kind="llama"):
    return tiny.network(kind, LETTERS, **tiny.LLAMA | NETWORKS.get(kind, {})).to(DEVICE)


def notes(caplog):
    return [record.message for record in caplog.records if record.name == "prudent"]


def assert_draws_plain_numbers(model, prompts=PROMPTS, **how):
    beliefs = prudent.sample(model, prompts, **{"n": 6, "max_tokens": 8} | how)
    for belief in beliefs:
        assert len(belief.samples) == how.get("n", 6)
        prompt = model._tokens.prompt(belief.prompt, None, prudent.Sampling())
        for sample in belief.samples:
            ids = sample.token_ids
            with torch.inference_mode():
                plain = response_logits(model._network, prompt, ids).log_softmax(1).cpu()
            assert sample.token_logprobs == pytest.approx(plain[range(len(ids)), ids], abs=2e-4)
    return beliefs


@pytest.mark.parametrize(
    ("heads", "key_heads", "width", "window", "written"),
    [(3, 1, 24, 0, 70), (4, 2, 16, 40, 5), (2, 1, 16, 66, 70)],
)
def test_the_kernels_attend_as_a_softmax_does(heads, key_heads, width, window, written):
    torch.manual_seed(0)
    query, key, value = (
        torch.randn(3, n, width).transpose(0, 1) for n in (heads, *[key_heads] * 2)
    )
    pool = torch.zeros(2, key_heads, 1400, 1 << (width - 1).bit_length())
    pool[..., :width].normal_()
    tiles = torch.tensor([[0, 2, 1, 1100], [2, 1, 1101, 7], [0, 0, 0, 0]])
    table = 1110 + torch.randperm(3 * 80).view(3, 80)
    given = (query, key, value, 0.3, window, pool, tiles, table, torch.tensor([written]))
    own = [part.to(DEVICE, copy=True) if torch.is_tensor(part) else part for part in given]
    assert kernels.attend(*own).cpu() == pytest.approx(plain_attention(*given), abs=1e-5)
    assert torch.equal(own[5].cpu(), pool)


@pytest.mark.parametrize(("step", "count"), [(0, 5), (3, 131), (10**7, 757)])
def test_the_kernel_makes_numpys_random_numbers(step, count):
    streams = Streams(stream_keys(7, [1, 2], range(2)), step)
    made = kernels.race_times(streams, count, DEVICE).cpu().numpy()
    assert made == pytest.approx(streams.race_times(count), rel=2e-7)


def test_the_kernels_compile_for_an_h100(request):
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    command = [sys.executable, "-m", "tests.support.compile_kernels"]
    made = subprocess.check_output(command, env=environment, cwd=request.config.rootpath, text=True)
    assert made.split() == ["_prompt_part", "_own_part", "_uniform"]


def test_a_draw_through_every_kernel_gives_plain_numbers(monkeypatch, caplog):
    if DEVICE.type == "cpu":
        fake_cuda.install(monkeypatch)
        monkeypatch.setattr(cuda_graphs, "_padded", lambda rows: max(rows, 3))
        monkeypatch.setattr(choice, "_race_on", choice._race_on.__wrapped__)
    shape = tiny.LLAMA | {"num_hidden_layers": 1, "num_key_value_heads": 1}
    model = tiny.model(tiny.network("llama", LETTERS, **shape).to(DEVICE), LETTERS)
    assert_draws_plain_numbers(model, PROMPTS[:1], n=2, max_tokens=3)
    assert model._strategies._engine.graphs
    assert not notes(caplog)


@pytest.mark.parametrize("kind", NETWORKS)
def test_each_family_runs_as_graphs_with_plain_numbers(kind, cuda, caplog):
    model = tiny.model(network(kind), LETTERS)
    assert_draws_plain_numbers(model)
    assert model._strategies._engine.graphs
    assert not notes(caplog)


def test_beam_search_runs_as_graphs(cuda, caplog):
    assert_draws_plain_numbers(tiny.model(network(), LETTERS), beam=True, n=3)
    assert not notes(caplog)


@pytest.mark.parametrize(("parents", "most_slots"), [([0, 0, 0, 0], 32), ([0, 1, 2, 3], 128)])
@torch.inference_mode()
def test_slots_are_used_again_and_grow_only_when_needed(parents, most_slots, cuda, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_FIRST_TOKENS", 1)
    engine = cuda_graphs.Engine(net := network(), 10**6, compiles=False)
    decoder, rows = cuda_graphs.GraphDecoder(engine, [[2, 3]], 4, 16, 0), [[]]
    decoder.start()
    for step, tokens in enumerate(np.random.default_rng(0).integers(2, 28, (16, 4))):
        own = parents if step else [0] * 4
        rows = [[*rows[parent], int(token)] for parent, token in zip(own, tokens, strict=True)]
        found = decoder.step(np.array(own), tokens)
    plain = torch.stack([response_logits(net, [2, 3], [*row, 0])[-1] for row in rows])
    assert found.cpu() == pytest.approx(plain.cpu(), abs=1e-4)
    assert engine.slots == most_slots


def test_a_system_prompt_is_read_once_and_keeping_it_changes_nothing(cuda, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_LEAST_KEPT", 4)
    template = "{% for turn in messages %}{{ turn.content }} </s> {% endfor %}"
    model, read, usual = tiny.model(network(), LETTERS, template), [], cuda_graphs.GraphDecoder._run
    monkeypatch.setattr(
        cuda_graphs.GraphDecoder, "_run", lambda *given: read.extend(given[1]) or usual(*given)
    )

    def draw(system, *questions):
        read.clear()
        turns = [[("system", system), ("user", question)] for question in questions]
        chats = [prudent.Belief([{"role": r, "content": c} for r, c in chat]) for chat in turns]
        return assert_draws_plain_numbers(model, chats, n=2, max_tokens=3), len(read)

    first, _ = draw("a b c d e f", "x y")
    assert draw("a b c d e f", "x z", "x w v")[1] == 1 + 2 + 3
    assert draw("a b c d e f", "x y") == (first, 3)
    assert draw("a b c d e g", "x y")[1] == 7 + 3


def test_layers_compile_to_one_whole_program(monkeypatch):
    programs, usual = [], torch.compile

    def backend(program, inputs):
        programs.append(program)
        return program

    monkeypatch.setattr(torch, "compile", lambda f, **how: usual(f, backend=backend, **how))
    net, ids = network(), torch.arange(8, device=DEVICE)

    def attend(layer, query, key, value, scale, window):
        return (query * (layer + 1)).transpose(0, 1).contiguous()

    torch.compiler.reset()
    with torch.inference_mode(), cuda_graphs.own_attention(net):
        with cuda_graphs.Engine(net, 0, compiles=True)._compiling():
            compiled = cuda_graphs.packed_pass(net, ids, ids, attend)
        assert torch.allclose(compiled, cuda_graphs.packed_pass(net, ids, ids, attend))
    assert len(programs) == 1


def test_a_network_that_waits_for_the_gpu_is_never_recorded(cuda, caplog, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "_record", lambda *_: pytest.fail("it was recorded"))
    (net := network()).model.norm.register_forward_hook(lambda _, __, y: y if y.any() else -y)
    assert_draws_plain_numbers(tiny.model(net, LETTERS))
    [note] = notes(caplog)
    assert "without CUDA graphs, exact but slower, because it waits for the GPU" in note


def test_a_compiler_that_fails_leaves_the_graphs(cuda, caplog, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda *_, **__: lambda *_, **__: 1 / 0)
    assert_draws_plain_numbers(model := tiny.model(network(), LETTERS))
    [note] = notes(caplog)
    assert "without compiled layers" in note
    assert "ZeroDivisionError" in note
    assert model._strategies._engine.graphs


@pytest.mark.parametrize("least_rows", [1, 16], ids=["in the trial", "at a later size"])
def test_a_wrong_kernel_is_caught_and_the_batch_drawn_again(least_rows, cuda, caplog, monkeypatch):
    usual = kernels.attend
    monkeypatch.setattr(
        kernels, "attend", lambda q, *rest: usual(q * (1 + (q.shape[1] >= least_rows)), *rest)
    )
    assert_draws_plain_numbers(tiny.model(network(), LETTERS), n=8)
    assert "without CUDA graphs" in notes(caplog)[-1]
    assert "differed from a plain forward pass" in notes(caplog)[-1]


def test_running_out_of_memory_frees_the_slots_and_gives_up_nothing(cuda, caplog, monkeypatch):
    model = tiny.model(network(), LETTERS)
    before = prudent.sample(model, PROMPTS, n=2, max_tokens=3)

    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(cuda_graphs, "_record", exhausted)
        with pytest.raises(ModelError, match="lower `batch_memory`"):
            prudent.sample(model, PROMPTS, n=32)
    assert not model._strategies._engine.pools
    assert prudent.sample(model, PROMPTS, n=2, max_tokens=3) == before
    assert not notes(caplog)


@pytest.mark.parametrize(("scale", "suits_half"), [(1, True), (1e5, False)])
def test_a_classifier_uses_half_precision_only_where_it_agrees(
    scale, suits_half, tmp_path, monkeypatch, caplog
):
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=5, intermediate_size=48, **tiny.SHAPE)
    net, tokenizer = transformers.BertForSequenceClassification(config), tiny.tokenizer()
    net.classifier.weight.data *= scale
    tokenizer.pad_token = "<s>"
    net.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = [("a b c",), ("c a",)]
    exact = PairClassifier(str(tmp_path), "cpu").logits(texts)
    monkeypatch.setattr(hub, "wants_half", lambda _: True)
    found = PairClassifier(str(tmp_path), DEVICE.type).logits(texts)
    assert found == pytest.approx(exact, abs=0.03)
    assert np.array_equal(found, found.astype(np.float16)) == suits_half
    assert any("runs in float32" in note for note in notes(caplog)) != suits_half
