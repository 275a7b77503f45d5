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


def entropies(beliefs):
    """What `prudent quantify -q semantic-entropy` computes for a batch."""
    policy = prudent.Policy()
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

    model = prudent.load_model(SMALL_MODEL, device="cpu")
    entropies([prudent.sample(model, "Warm up.", n=4, max_tokens=4)])
    wall, cpu = time.perf_counter(), time.process_time()
    entropies(prudent.sample(model, beliefs, n=SAMPLES, max_tokens=options.max_tokens))
    ours = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}

    # LM-Polygraph shows its NLI model no question, so neither do we when comparing values.
    found = entropies([prudent.Belief(None, row["samples"]) for row in peer["rows"]])
    gap = max(abs(value - row["entropy"]) for value, row in zip(found, peer["rows"], strict=True))
    require(gap < 1e-6, f"entropies of the same samples differ by {gap}")
    rows = [
        [
            clock,
            *(f"{side[clock] / len(beliefs):.2f} s" for side in (peer, ours)),
            f"{peer[clock] / ours[clock]:.1f}x",
        ]
        for clock in ("cpu", "wall")
    ]
    print_table(["Time a prompt", "LM-Polygraph", "Prudent", "Ratio"], rows)
    print(f"On LM-Polygraph's samples the entropies differ by at most {gap:.0e}.")


if __name__ == "__main__":
    main()
