"""Do our quantifiers equal LM-Polygraph's, where the definition is the same?

Both read the same samples. The peer runs its own passes of each model over them.
"""

import json
import subprocess
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import SMALL_MODEL, first_rows, parser, peer_program, print_table, require
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, DEFAULT_SIMILARITY_MODEL
from prudent.text.normalise import normalise

PEER = Path(__file__).with_name("polygraph_values_peer.py")


def is_comparable(belief):
    """We fold case and punctuation, and compare no blanks; the peer takes strings as they are."""
    texts = {text.strip() for text in belief.texts}
    is_plain = all(text and text.isascii() for text in texts)
    is_whole = not any(sample.is_cut_off for sample in belief.samples)
    return is_plain and is_whole and len({*map(normalise, texts)}) == len(texts)


def main():
    data = parser(__doc__).parse_args().data
    model = prudent.load_model(SMALL_MODEL, device="cpu")
    sampling = prudent.Policy().sampling.replace(n=5, max_tokens=32, temperature=0.5)
    drawn = prudent.sample(model, first_rows(data / "qa/sciq.jsonl", 24), sampling)
    beliefs = [belief for belief in drawn if is_comparable(belief)][:8]
    task = {
        "model": SMALL_MODEL,
        "nli_model": DEFAULT_NLI_MODEL,
        "similarity_model": DEFAULT_SIMILARITY_MODEL,
        "rows": [
            {
                "question": belief.question,
                "prompt": sampling.template.format(prompt=belief.question),
                "ids": [sample.token_ids for sample in belief.samples],
            }
            for belief in beliefs
        ],
    }
    command = [peer_program("lm-polygraph", "python"), "-P", PEER, json.dumps(task)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    table = []
    for name, (estimator, theirs) in json.loads(output.splitlines()[-1]).items():
        ours = [prudent.quantify(b, name, response=b.texts[0], model=model) for b in beliefs]
        largest = np.abs(np.subtract(ours, theirs)).max()
        table.append(
            [f"`{name}`", estimator, f"{min(ours):.2f} to {max(ours):.2f}", f"{largest:.0e}"]
        )
        table[-1].append(largest)
    print_table(
        [f"On {len(beliefs)} beliefs", "LM-Polygraph", "Values", "Largest gap"],
        [r[:-1] for r in table],
    )
    require(all(cells[-1] < 1e-3 for cells in table), "see the table")


if __name__ == "__main__":
    main()
