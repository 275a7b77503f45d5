"""Sampling on a GPU beside `generate`, and the host's share of a step, which needs no GPU.

The network has an 8B Llama's shape and random weights, so its samples share next to no prefixes.
"""

import time
from unittest.mock import patch

import numpy as np
import torch
import transformers

import prudent
from benchmarks.common import SMALL_MODEL, median_time, parser, print_table
from benchmarks.speed.sampler import generate
from prudent.models.pytorch import choice, cuda_graphs, hub
from prudent.models.pytorch.model import LocalModel
from prudent.models.pytorch.strategy import Strategies, Strategy

TOKENS = 64
CASES = [(1, 512, 1), (1, 512, 32), (1, 8000, 1), (1, 8000, 32), (16, 512, 32)]
SHAPE = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32}
SHAPE |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256}
STUB = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
STUB |= {"num_attention_heads": 1, "vocab_size": 64}


def random_network(shape, dtype):
    config = transformers.LlamaConfig(**shape, max_position_embeddings=8192, eos_token_id=None)
    return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def total_and_step(run):
    """Return the seconds for all the tokens, and the milliseconds of a step after the first."""
    run(TOKENS)  # which records the graphs
    whole, first = (median_time(lambda n=n: run(n), 3)[0] for n in (TOKENS, 1))
    return f"{whole:.2f} s, {(whole - first) / (TOKENS - 1) * 1e3:.1f} ms"


def on_gpu(tokenizer):
    with torch.device("cuda"):
        network = random_network(SHAPE, torch.bfloat16)
    model = LocalModel(network, tokenizer, "random 8B")
    for count, length, n in CASES:
        prompts = [chr(97 + number) + " the" * (length - 1) for number in range(count)]
        ids = tokenizer(prompts, return_tensors="pt").input_ids.cuda()

        def ours(tokens, prompts=prompts, n=n):
            return prudent.sample(model, prompts, n=n, max_tokens=tokens, chat=False)

        try:
            peer = total_and_step(lambda tokens, ids=ids, n=n: generate(network, ids, n, tokens))
        except torch.OutOfMemoryError:
            peer = "out of memory"
        yield f"{count} of {length:,}", n, peer, total_and_step(ours)


def hosts_share(tokenizer):
    """Time steps of 512 rows in which the graph and the random numbers come ready-made.

    The vocabulary is so small that choosing a token costs little more than its launches.
    """
    logits, delays, times = torch.zeros(512, STUB["vocab_size"]), torch.rand(TOKENS, 512, 16), []
    logits[:, tokenizer.all_special_ids] = -torch.inf

    def replay(engine, rows, tiles, numbers):
        times.append((time.perf_counter(), rows))
        return logits

    with (
        patch.object(hub, "wants_kernels", lambda _: True),
        patch.object(Strategies, "_try", lambda *_: None),
        patch.object(cuda_graphs, "require_plain_logits", lambda *_: None),
        patch.object(cuda_graphs.Engine, "step", replay),
        patch.object(choice, "_race_on", lambda _: lambda s, *_: delays[s.step, : len(s.keys)]),
    ):
        model = LocalModel(random_network(STUB, torch.float32), tokenizer, "stub")
        assert model._strategies.for_length(TOKENS) is Strategy.GRAPH
        prudent.sample(model, [*"0123456789!#$%&("], n=32, max_tokens=TOKENS, chat=False)
    return np.diff([at for at, rows in times if rows == 512]) * 1e3


def main():
    parser(__doc__, data=False).parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    steps = hosts_share(tokenizer)
    print(f"The host's share of {len(steps)} steps with 512 rows: a median of", end=" ")
    print(f"{np.median(steps):.2f} ms, and a mean of {steps.mean():.2f} ms.\n")
    if torch.cuda.is_available():
        print_table(["Prompts and tokens", "Samples", "`generate`", "Prudent"], on_gpu(tokenizer))


if __name__ == "__main__":
    main()
