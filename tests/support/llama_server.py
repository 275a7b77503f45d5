"""Runs a command while a real llama-server is up on loopback, serving SmolLM2-135M.

    python -m tests.support.llama_server PATH/TO/llama-server COMMAND...

The server keeps its own sampling defaults, so that tests can see them being switched off.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import gguf
import urllib3
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
URL_VARIABLE = "PRUDENT_TEST_LLAMA_URL"
FILES_VARIABLE = "PRUDENT_TEST_LLAMA_FILES"  # the program and the model, to start another
SLOTS = 4
FILES = ["config.json", "tokenizer*.json", "*.jinja", "*.safetensors"]
SPLITTING = {"llama": "smollm", "smollm3": "llama-bpe"}  # how each architecture cuts up text


def stored(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def describe(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer, folder):
    tokenizer = stored(folder, "tokenizer")
    added = tokenizer["added_tokens"]
    vocabulary = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for token in added:
        kinds[token["id"]] = gguf.TokenType["CONTROL" if token["special"] else "USER_DEFINED"]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(SPLITTING[writer.arch])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_add_bos_token(False)
    template = stored(folder, "tokenizer_config").get("chat_template")
    writer.add_chat_template(template or (folder / "chat_template.jinja").read_text("utf-8"))


def convert(path, model=MODEL):
    """Write a SmolLM2 or SmolLM3 model as a GGUF file in 16 bits."""
    folder = Path(snapshot_download(model, allow_patterns=FILES))
    config = stored(folder, "config")
    writer = gguf.GGUFWriter(path, config["model_type"], use_temp_file=True)  # spares memory
    describe(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    shards = map(load_file, sorted(folder.glob("*.safetensors")))
    for name, weight in (named for shard in shards for named in shard.items()):
        if "q_proj" in name or "k_proj" in name:
            # transformers rotates a head's two halves together; llama.cpp, neighbouring rows.
            weight = weight.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        weight = weight.half() if weight.ndim == 2 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def wait_until_ready(server, address, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(urllib3.exceptions.HTTPError):
            if urllib3.request("GET", f"{address}/health", retries=False, timeout=5).status == 200:
                return
        time.sleep(0.2)
    raise SystemExit(f"llama-server did not start:\n{log.read_text()[-2000:]}")


@contextmanager
def serving(program, model, flags):
    """Its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        flags = [*f"--host 127.0.0.1 --port {port} --offline --no-ui".split(), *flags]
        with log.open("wb") as output:
            server = subprocess.Popen([program, "-m", model, *flags], stdout=output, stderr=output)
        try:
            wait_until_ready(server, f"http://127.0.0.1:{port}", log)
            yield f"http://127.0.0.1:{port}"
            if server.poll() is not None:
                print(f"llama-server ended with {server.returncode}:\n{log.read_text()[-3000:]}")
        finally:
            server.kill()
            server.wait()


@contextmanager
def serving_tools():
    """The API of a server with Qwen's chat template, as SmolLM2's own has no place for tools."""
    [folder] = find_spec("trl").submodule_search_locations
    flags = ["--chat-template-file", f"{folder}/chat_templates/qwen2_5.jinja"]
    flags += ["-np", "4", "-c", "4096", "-t", "1"]
    with serving(*os.environ[FILES_VARIABLE].split(os.pathsep), flags) as address:
        yield f"{address}/v1"


def main(program, *command):
    with tempfile.TemporaryDirectory() as folder:
        convert(model := Path(folder, "model.gguf"))
        with serving(program, model, f"-np {SLOTS} -c 2048 -t 1".split()) as address:
            environment = os.environ | {URL_VARIABLE: f"{address}/v1"}
            environment[FILES_VARIABLE] = os.pathsep.join([program, str(model)])
            return subprocess.run(command, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
