"""Semantic entropy from the prompt, beside LM-Polygraph with the same two models and threads."""

import json
import os
import time
from pathlib import Path

import prudent
from benchmarks.common import (
    SMALL_MODEL,
    first_rows,
    measure,
    parser,
    peer_program,
    print_table,
    require,
)
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL

SAMPLES = 10
EVERY_PAIR = {"meaning": "nli-plain", "extract": None}  # the peer's method


def entropies(beliefs, **settings):
    """What `prudent quantify -q semantic-entropy` computes for a batch."""
    policy = prudent.Policy().replace(**settings)
    results = prudent.Pipeline(policy, device="cpu").quantify(beliefs, ["semantic-entropy"])
    return [result.scores["semantic-entropy"].value for result in results]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--prompts", type=int, default=8)
    arguments.add_argument("--max-tokens", type=int, default=32)
    options = arguments.parse_args()
    os.environ["PRUDENT_CACHE"] = "off"
    beliefs = first_rows(options.data / "qa/squad.jsonl", options.prompts)

    task = {"model": SMALL_MODEL, "nli_model": DEFAULT_NLI_MODEL, "n": SAMPLES}
    task |= {
        "max_tokens": options.max_tokens,
        "prompts": [f"{b.context}\n\n{b.prompt}" for b in beliefs],
    }
    script = Path(__file__).with_name("polygraph_peer.py")
    output = measure(
        [peer_program("lm-polygraph", "python"), "-P", script, json.dumps(task)]
    ).output
    peer = json.loads(output.splitlines()[-1])

    ways = {
        "int8, as by default": ({"dtype": "int8"}, {}),
        "int8, every pair by NLI": ({"dtype": "int8"}, EVERY_PAIR),
        "float32, every pair by NLI": ({}, EVERY_PAIR | {"precision": "float32"}),
    }
    rows = [["LM-Polygraph", f"{peer['wall'] / len(beliefs):.2f} s", ""]]
    for name, (running, comparing) in ways.items():
        model = prudent.load_model(
            SMALL_MODEL, device="cpu", batch_memory=2 + len(rows) / 10, **running
        )
        entropies([prudent.Belief("Up?", ["It is warm.", "No one knows."])], **comparing)
        prudent.sample(model, "Warm up.", n=4, max_tokens=4)
        start = time.perf_counter()
        entropies(
            prudent.sample(model, beliefs, n=SAMPLES, max_tokens=options.max_tokens), **comparing
        )
        ours = time.perf_counter() - start
        rows.append([name, f"{ours / len(beliefs):.2f} s", f"{peer['wall'] / ours:.1f}x"])

    # LM-Polygraph shows its NLI model no question, so neither do we when comparing values.
    theirs = [prudent.Belief(None, row["samples"]) for row in peer["rows"]]
    found = entropies(theirs, **EVERY_PAIR, precision="float32")
    gap = max(abs(value - row["entropy"]) for value, row in zip(found, peer["rows"], strict=True))
    require(gap < 1e-6, f"entropies of the same samples differ by {gap}")
    print_table(["", "A prompt", "Ratio"], rows)
    print(f"On LM-Polygraph's samples the entropies differ by at most {gap:.0e}.")


if __name__ == "__main__":
    main()
