"""Fit the chance that a context bears a claim out, and write the weights into the package.

It learns from the development half of RAGTruth (MIT), where people marked the unfaithful spans.
"""

import json
from importlib.resources import files

from sklearn.linear_model import LogisticRegression

from benchmarks.common import parser
from benchmarks.data.claim_data import RAGTRUTH, ragtruth
from prudent.claims.documents import documents_in
from prudent.claims.evidence import gather_evidence
from prudent.claims.grounding import features_of
from prudent.claims.placing import cut_of
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.readers.nli import NliReader
from prudent.readers.rules import LEXICAL


def labelled_claims(row, reader):
    for answer in row["answers"]:
        claims = cut_of(answer["text"], LEXICAL).claims
        pieces, documents = [claim.piece for claim in claims], documents_in(row["context"])
        for claim, own in zip(
            claims, gather_evidence(pieces, documents, row.get("prompt", ""), reader), strict=True
        ):
            start, end = claim.span
            yield own, not any(a < end and start < b for a, b, _ in answer["spans_human"])


def weights_for(rows, reader):
    found, labels = zip(
        *(pair for row in rows for pair in labelled_claims(row, reader)), strict=True
    )
    features = [*map(features_of, found)]
    model = LogisticRegression(max_iter=1000).fit([[*own.values()] for own in features], labels)
    weights = zip([*features[0], "bias"], [*model.coef_[0], *model.intercept_], strict=True)
    return {name: round(float(weight), 3) for name, weight in weights if weight}


def main():
    data = parser(__doc__).parse_args().data
    rows = [row for task in RAGTRUTH for row in ragtruth(data, task, development=True)]
    ways = {"words": LEXICAL, "nli": NliReader(DEFAULT_NLI_MODEL, None, "float32")}
    text = json.dumps({name: weights_for(rows, reader) for name, reader in ways.items()}, indent=2)
    (files("prudent.claims") / "grounding.json").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
