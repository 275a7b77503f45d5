"""UQLM's side of `guarantees.verdicts`. It runs in UQLM's environment.

Each of these scorers is a mean over the samples, so each distinct pair is scored once. Those that
use NLI get only the first three samples, which is already more than Prudent draws.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

from sentences_peer import adapt
from uqlm.black_box import ConsistencyScorer, CosineScorer, MatchScorer

COUNTS, MOST_FOR_NLI = (1, 2, 3, 5, 10), 3


def main(path):
    given = json.load(sys.stdin)
    rows = [row for own in given["sets"].values() for row in own]
    nli = ConsistencyScorer(given["nli_model"], device="cpu")
    adapt(nli.nli.model)

    def pairs_of(most):
        pairs = {(reply, text) for reply, *texts in rows for text in texts[:most]}
        pairs = sorted(pairs, key=lambda pair: (len("".join(pair)), pair))  # for less padding
        return pairs, [reply for reply, _ in pairs], [[text] for _, text in pairs]

    pairs, *asked = pairs_of(max(COUNTS))
    scorers = {"exact_match": MatchScorer()}
    scorers["cosine_sim"] = CosineScorer("sentence-transformers/all-MiniLM-L6-v2")
    model, texts = scorers["cosine_sim"].model, sorted({text for row in rows for text in row})
    embedded = dict(zip(texts, model.encode(texts), strict=True))  # once, where UQLM does each pair
    encode = model.encode
    model.encode = lambda some: [embedded[t] if t in embedded else encode(t) for t in some]
    found = {n: dict(zip(pairs, s.evaluate(*asked), strict=True)) for n, s in scorers.items()}
    pairs, *asked = pairs_of(MOST_FOR_NLI)
    by_nli = nli.evaluate(*asked)
    found |= {name: dict(zip(pairs, by_nli[name], strict=True)) for name in nli.scorers}
    scores = {
        name: {
            f"{scorer} {count}": [fmean(own[r[0], t] for t in r[1 : 1 + count]) for r in some]
            for scorer, own in found.items()
            for count in COUNTS
            if count <= MOST_FOR_NLI or scorer in scorers
        }
        for name, some in given["sets"].items()
    }
    Path(path).write_text(json.dumps(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
