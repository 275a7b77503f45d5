"""32 samples of a prompt beside llama.cpp's server, with the same model, precision and threads.

It gets a slot for each sample and its prompt cache, and the better of its two layouts of the KV
cache. One request asks for all 32, so it reads the prompt once. Only ours records probabilities.

Give it a build for this processor. conda-forge's b9222 has no AVX, and is several times slower.
"""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import transformers
import urllib3

import prudent
from benchmarks.common import SMALL_MODEL, WORK, first_rows, parser, print_table, require, timed
from benchmarks.speed.sampler import SAMPLES, TOKENS, prompt_ids
from prudent.core.threads import thread_count
from tests.support.llama_server import convert, serving

PRECISIONS = {"int8": "Q8_0", "float32": "F32"}
ANCESTRAL = {"temperature": 1, "samplers": ["temperature"], "cache_prompt": True}
ROOM = 512  # tokens a slot


def converted(program, kind):
    if not (path := WORK / f"smollm2-{kind}.gguf").exists():
        convert(half := WORK / "smollm2-F16.gguf")
        quantise = [program.with_name("llama-quantize"), half, path, kind]
        subprocess.run(quantise, check=True, capture_output=True)
    return path


def completed(url, ids, n, tokens):
    """Seconds and tokens. It fails on a sample that is no UTF-8, and that try is not counted."""
    body = {"prompt": ids, "n_cmpl": n, "n_predict": tokens, **ANCESTRAL}
    ask = partial(urllib3.request, "POST", f"{url}/completion", json=body, timeout=600)
    for _ in range(5):
        seconds, reply = timed(ask)
        if reply.status == 200:
            break
    replies = reply.json()
    require(isinstance(replies, list) and len(replies) == n, f"llama.cpp said {replies}"[:300])
    return seconds, sum(reply["tokens_predicted"] for reply in replies)


def theirs(program, kind, layout, sets):
    flags = f"-np {SAMPLES} -c {SAMPLES * ROOM} -t {thread_count()} {layout}".split()
    with serving(program, converted(program, kind), flags) as url:
        completed(url, [1, 2, 3], SAMPLES, 2)
        return [tuple(np.sum([completed(url, i, SAMPLES, TOKENS) for i in s], 0)) for s in sets]


def ours(dtype, runtime, sets):
    """Seconds and tokens; and the seconds of greedy answers, from a model with no prompt cached."""
    found = []
    for memory, how in ((2, {"n": SAMPLES}), (2.1, {"n": 1, "temperature": 0})):
        model = prudent.load_model(SMALL_MODEL, dtype=dtype, runtime=runtime, batch_memory=memory)
        prudent.sample(model, "Warm up.", n=2, max_tokens=2)

        def draw(beliefs, model=model, how=how):
            drawn = [prudent.sample(model, b, max_tokens=TOKENS, **how) for b in beliefs]
            return sum(len(sample.token_ids) for belief in drawn for sample in belief.samples)

        found.append([timed(lambda beliefs=beliefs: draw(beliefs)) for beliefs in sets])
    return [(*sampled, greedy) for sampled, (greedy, _) in zip(*found, strict=True)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--prompts", type=int, default=4)
    arguments.add_argument("--llama-server", type=Path, default=shutil.which("llama-server"))
    options = arguments.parse_args()
    if options.llama_server is None:
        raise SystemExit("give --llama-server, built for this processor")
    names, count = ("nq_open", "squad"), options.prompts
    sets = [first_rows(options.data / f"qa/{name}.jsonl", count) for name in names]
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    ids = [[prompt_ids(tokenizer, belief)[0].tolist() for belief in own] for own in sets]
    rows = []
    for dtype, kind in PRECISIONS.items():
        layouts = [
            theirs(options.llama_server, kind, layout, ids) for layout in ("", "--kv-unified")
        ]
        best = [*map(min, *layouts)]
        for runtime in ("onnx", "pytorch")[: 1 + (dtype != "int8")]:
            for own, peer, (seconds, tokens, greedy) in zip(
                ids, best, ours(dtype, runtime, sets), strict=True
            ):
                times = [
                    f"{peer[0] / count:.2f} s",
                    f"{seconds / count:.2f} s",
                    f"{peer[0] / seconds:.1f}x",
                ]
                sizes = [
                    f"{np.mean([*map(len, own)]):.0f}",
                    f"{peer[1] / count:.0f}, {tokens / count:.0f}",
                ]
                rows.append([dtype, runtime, *sizes, *times, f"{seconds / greedy:.1f}"])
    titles = [
        "Precision",
        "Runtime",
        "Prompt tokens",
        "Written: theirs, ours",
        "llama.cpp",
        "Prudent",
    ]
    print_table([*titles, "Ratio", "In greedy answers"], rows)


if __name__ == "__main__":
    main()
