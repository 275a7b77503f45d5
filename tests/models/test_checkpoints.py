"""Kinds of local model and device, played by tiny networks with the real template or class."""

import io
import json
from datetime import date
from pathlib import Path

import peft
import pytest
import sentencepiece
import torch
import transformers
import trl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch.nn.attention import SDPBackend, sdpa_kernel

import prudent
from prudent import Belief, InputError, Sampling
from prudent.core.threads import WORKER
from prudent.jobs.workers import private_cluster_environment
from prudent.models.pytorch import hub
from prudent.models.pytorch.model import LocalModel
from prudent.tune.training import on_one_device
from tests.support import tiny

CHATML = ["<|im_start|>", "<|im_end|>"]
HARMONY = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|return|>"]
FINAL = "<|channel|>final<|message|>"  # one token here, as a script can use each only once


def scripted(template, special, *scripts):
    """A model with trl's copy of a real template. Each token of a script brings the next."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({c: i for i, c in enumerate(["<s>", "</s>", *letters])}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    source = Path(trl.__file__).with_name("chat_templates") / f"{template}.jinja"
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token="<s>",
        eos_token="</s>",
        chat_template=source.read_text(),
    )
    tokenizer.add_tokens(special, special_tokens=True)
    tokenizer.add_tokens([t for s in scripts for t in s if len(t) > 1 and t not in special])
    shape = {"hidden_size": 288, "num_hidden_layers": 1, "num_attention_heads": 2}
    network = tiny.network(letters="x" * (len(tokenizer) - 2), intermediate_size=2, **shape)
    with torch.no_grad():
        for name, weight in network.named_parameters():
            weight.fill_("norm" in name)
        network.model.embed_tokens.weight.fill_diagonal_(1)
        network.lm_head.weight.normal_(0, 0.01)
        for script in scripts:
            ids = [tokenizer.encode(text)[0] for text in script]
            network.lm_head.weight[ids[1:], ids[:-1]] = 3
    return LocalModel(network, tokenizer, "scripted")


def qwen():
    thought = ["\n", "<think>", "Hm\n", "so", "</think>", "\n\n", "True", ".", "<|im_end|>"]
    return scripted("qwen3", CHATML, thought, ["False", "."])


def test_limits_stops_and_token_fields_are_the_answers_alone():
    [sample] = prudent.sample(qwen(), "q", n=1, max_tokens=3, stop=["\n"]).samples
    assert (sample.text, sample.thinking, sample.finish) == ("True.", "Hm\nso", "stop")
    assert sample.tokens == ("True", ".", "")
    assert len(sample.token_logprobs) == len(sample.token_ids) == 3
    [cut] = prudent.sample(qwen(), "q", n=1, max_tokens=2, thinking_tokens=1).samples
    assert (cut.text, cut.finish) == ("", "length")


def test_a_local_judge_is_told_not_to_think():
    model = qwen()
    assert prudent.sample(model, "q", n=1, thinking=False).samples[0].thinking is None
    assert prudent.quantify(Belief("q", ["a", "b"]), "p-true", judge_model=model) == pytest.approx(
        1
    )


@pytest.mark.parametrize(
    ("template", "special", "script"),
    [
        ("deepseek_r1_distill", [], ["\n", "Hm", "</think>", "Oslo", "</s>"]),
        (
            "mistral_large_4",
            ["[THINK]", "[/THINK]", "[/INST]"],
            ["[/INST]", "[THINK]", "Hm", "[/THINK]", "Oslo", "</s>"],
        ),
        (
            "gptoss",
            [*HARMONY, FINAL],
            [
                "assistant",
                "<|channel|>",
                "analysis",
                "<|message|>",
                "Hm",
                "<|end|>",
                FINAL,
                "Oslo",
                "<|return|>",
            ],
        ),
    ],
)
def test_each_templates_thought_is_parted_from_its_answer(template, special, script):
    model = scripted(template, special, script)
    [sample] = prudent.sample(model, "q", n=1, max_tokens=12).samples
    assert (sample.text, sample.finish) == ("Oslo", "stop")
    assert "Hm" in sample.thinking
    assert prudent.sample(model, "q", n=1, max_tokens=1, thinking_tokens=0).texts == ("",)


def test_gemma_ends_and_scores_a_turn_with_its_own_token():
    model = scripted("gemma3", ["<end_of_turn>"], ["\n", "Oslo", "<end_of_turn>", "more"])
    [drawn], [scored] = prudent.sample(model, "q", n=1).samples, model.score("q", ["Oslo"])
    assert (drawn.text, drawn.token_ids) == ("Oslo", scored.token_ids)
    assert scored.logprob == pytest.approx(0, abs=1e-3)


def test_a_seed_gives_the_same_samples_on_another_day(monkeypatch):
    model, drawn = scripted("llama3_2", ["<|eot_id|>"]), []
    for year in (2030, 2031):
        clock = type("Clock", (), {"now": lambda y=year: date(y, 1, 1)})
        monkeypatch.setattr(transformers.utils.chat_template_utils, "datetime", clock)
        assert str(year) in model._tokens._tokenizer.apply_chat_template(
            [{"role": "user", "content": "q"}], tokenize=False
        )
        drawn.append(prudent.sample(model, "q", n=2, max_tokens=4).samples)
    assert drawn[0] == drawn[1]


@pytest.mark.parametrize("template", ["smolvlm", "llava_next", "qwen2_5_vl"])
def test_a_template_for_images_still_shows_the_question(template):
    tokens = scripted(template, [])._tokens
    assert "Where to?" in tokens._decode(tokens.prompt("Where to?", None, Sampling()))


def test_a_local_model_is_offered_tools_and_its_call_is_read():
    call = '{"name": "weather", "arguments": {"city": "Oslo"}}'
    model = scripted("qwen2_5", CHATML, ["\n", "<tool_call>", call, "</tool_call>", "<|im_end|>"])
    tools = [{"name": "weather", "parameters": {"type": "object"}}]
    answer = prudent.ask(model, "q", tools=tools, n=2, max_tokens=8, meaning="lexical")
    assert json.loads(answer.tool_calls[0]["function"]["arguments"]) == {"city": "Oslo"}
    with pytest.raises(InputError, match="takes no `tools`"):
        prudent.ask(scripted("smollm2", CHATML), "q", tools=tools, meaning="lexical")


def pieces(path, kind, size):
    made = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["ab ba abab"] * 9),
        model_writer=made,
        model_type=kind,
        vocab_size=size,
        minloglevel=2,
    )
    path.write_bytes(made.getvalue())
    loaded = sentencepiece.SentencePieceProcessor(model_proto=made.getvalue())
    return [loaded.id_to_piece(id) for id in range(size)]


def translator(kind, tokenizer):
    shape = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 8}.items()
    }
    ids = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    ids["decoder_start_token_id"] = tokenizer.eos_token_id
    return tiny.network(kind, "x" * (len(tokenizer) + 20), d_model=16, **shape, **ids)


@pytest.mark.filterwarnings("ignore:Recommended")
def test_marian_scores_a_response_by_its_target_pieces(tmp_path):
    known = pieces(tmp_path / "source", "char", 6) + pieces(tmp_path / "target", "bpe", 9)
    vocabulary = {piece: id for id, piece in enumerate(dict.fromkeys([*known, "<pad>"]))}
    (tmp_path / "vocab").write_text(json.dumps(vocabulary))
    tokenizer = transformers.MarianTokenizer(
        *(str(tmp_path / n) for n in ("source", "target", "vocab"))
    )
    [scored] = LocalModel(translator("marian", tokenizer), tokenizer, "m").score("ab", ["abab"])
    assert (
        [*scored.token_ids]
        == tokenizer(text_target="abab").input_ids
        != tokenizer("abab").input_ids
    )


def test_nllb_reads_and_writes_the_languages_that_are_named():
    words = ["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b"]
    tokenizer = transformers.NllbTokenizer(vocab={w: id for id, w in enumerate(words)}, merges=[])
    network = translator("m2m_100", tokenizer)
    model, named = LocalModel(network, tokenizer, "m"), {"source_language": "fra_Latn"}
    with pytest.raises(InputError, match="name one with `target_language`"):
        prudent.sample(model, "a")
    with pytest.raises(InputError, match="did you mean 'deu_Latn'"):
        prudent.sample(model, "a", target_language="deu_Latin")
    sampling = Sampling(n=2, max_tokens=3, target_language="deu_Latn", **named)
    drawn = prudent.sample(model, "a", sampling).samples[0]
    french, german, end = tokenizer.convert_tokens_to_ids(["fra_Latn", "deu_Latn", "</s>"])
    for sample in (drawn, *model.score("a", ["b"], sampling=sampling)):
        ids = sample.token_ids
        plain = tiny.next_logprobs(network, [french, 4, 5, end], ids[:-1], (end, german))
        assert sample.token_logprobs == pytest.approx(plain[range(len(ids)), ids], abs=1e-4)


def test_a_model_that_is_listed_as_reading_images_writes_text(tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(
        text_config={"model_type": "mistral", "vocab_size": 5, **tiny.LLAMA, **tiny.IDS},
        vision_config={"model_type": "pixtral", "num_attention_heads": 2, **vision},
    )
    network = transformers.AutoModelForImageTextToText.from_config(config).eval()
    network.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    [sample] = prudent.sample(prudent.load_model(tmp_path), "a", n=1, max_tokens=3).samples
    plain = tiny.next_logprobs(network, [0, 2], (ids := sample.token_ids)[:-1])
    assert sample.token_logprobs == pytest.approx(plain[range(len(ids)), ids], abs=1e-4)


def test_an_adapter_is_merged_and_its_revision_follows_its_base(tmp_path):
    base = transformers.AutoModelForCausalLM.from_pretrained(tiny.saved(tmp_path / "base"))
    lora = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    adapted = peft.get_peft_model(base, lora).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    model = prudent.load_model(tmp_path / "adapter")
    plain = tiny.next_logprobs(adapted, [0, 2], [3])
    assert model.score("a", ["b"])[0].token_logprobs == pytest.approx(
        plain[[0, 1], [3, 1]], abs=1e-4
    )
    (tmp_path / "base/chat_template.jinja").write_text("{{ messages[0].content }}")
    changed = prudent.load_model(tmp_path / "adapter")
    assert changed.origin(Sampling()).revision != model.origin(Sampling()).revision


def test_workers_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    taken = []
    for worker in "012":
        monkeypatch.setenv(WORKER, worker)
        taken.append(str(hub.pick_device(None)))
    assert taken == ["cuda:0", "cuda:1", "cuda:0"]


def test_training_stays_on_the_networks_gpu_however_many_there_are(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True)
    vars(arguments).update(_n_gpu=2, _setup_devices=torch.device("cuda:0"))
    assert (arguments.n_gpu, arguments.device.index) == (2, 0)
    on_one_device(arguments, torch.device("cuda:1"))
    assert (arguments.n_gpu, arguments.device.index) == (1, 1)


def test_a_network_on_several_devices_takes_the_plain_loop(caplog):
    spread = tiny.network()
    spread.hf_device_map = {"model.layers.0": 0, "model.layers.1": 1}
    assert prudent.sample(tiny.model(spread), "a").texts == prudent.sample(tiny.model(), "a").texts
    assert "its layers lie on several devices" in caplog.text


def test_grouped_heads_never_meet_a_mask(monkeypatch):
    attend, calls = torch.nn.functional.scaled_dot_product_attention, []

    def watched(*tensors, **how):
        calls.append((how.get("attn_mask") is not None, how.get("enable_gqa", False)))
        return attend(*tensors, **how)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        prudent.sample(tiny.model(), ["a b " * 40 + "a a", "a b " * 40 + "c c"], max_tokens=2)
    assert (True, False) in calls
    assert (True, True) not in calls


def test_a_private_cluster_asks_for_its_token(tmp_path):
    assert private_cluster_environment(tmp_path)["RAY_AUTH_MODE"] == "token"


def test_switching_between_training_and_use_fetches_no_kernels(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: asked.append(1))
    network = prudent.load_model(tiny.saved(tmp_path), runtime="pytorch")._network
    assert not network.train().eval().use_kernels
    assert not asked


def test_a_run_that_is_out_of_memory_says_what_to_lower_and_resumes(cli, tmp_path, monkeypatch):
    folder, usual = tiny.saved(tmp_path / "model"), transformers.LlamaForCausalLM.forward
    (tmp_path / "in.jsonl").write_text('{"prompt": "a b"}\n{"prompt": "c"}\n')

    def cramped(self, input_ids, logits_to_keep=0, **inputs):
        if input_ids.numel() > 12:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return usual(self, input_ids, logits_to_keep=logits_to_keep, **inputs)

    command = ["sample", "in.jsonl", "-m", folder, "-n", 32, "--max-tokens", 6]
    whole = [[sample["text"] for sample in row["samples"]] for row in cli(*command).rows]
    monkeypatch.setattr(transformers.LlamaForCausalLM, "forward", cramped)
    assert "out of memory; lower --batch-memory" in cli(*command, "-o", "out.jsonl").error
    assert cli(*command, "-o", "out.jsonl", "--batch-memory", 3e-5).status == 0
    rows = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [[sample["text"] for sample in row["samples"]] for row in rows] == whole
