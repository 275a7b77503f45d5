"""The peers' side of `answers.sentences`. It runs in LM-Polygraph's environment or in UQLM's.

Rows come on standard input. Each one's confidences and CPU seconds are added to a file as soon as
they are known.
"""

import json
import sys
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import torch
import transformers

LABELS = ["contradiction", "neutral", "entailment"]


def adapt(network):
    """Put the labels in the order that both peers expect, and run in bfloat16 where it is fast."""
    column = {label.lower(): place for place, label in network.config.id2label.items()}
    order = [column[label] for label in LABELS]
    for weights in (network.classifier.weight, network.classifier.bias):
        weights.data = weights.data[order]
    network.config.label2id = {label.upper(): place for place, label in enumerate(LABELS)}
    network.to(torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32)
    network.classifier.register_forward_hook(lambda module, inputs, logits: logits.float())
    return network.eval()


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


@cache
def polygraph(nli_model):
    """Its estimators read no response, so that goes in as one more sample."""
    from lm_polygraph import estimators as e
    from lm_polygraph.stat_calculators import SemanticClassesCalculator, SemanticMatrixCalculator

    network = transformers.AutoModelForSequenceClassification.from_pretrained(nli_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(nli_model)
    nli = SimpleNamespace(
        deberta=adapt(network), deberta_tokenizer=tokenizer, batch_size=32, device="cpu"
    )
    graphs = (e.DegMat, e.Eccentricity, e.EigValLaplacian)
    by_words = [graph("Jaccard_score") for graph in graphs]
    by_words += [e.LexicalSimilarity(metric) for metric in ("rouge1", "rougeL", "BLEU")]
    by_nli = [graph("NLI_score", kind) for graph in graphs for kind in ("entail", "contra")]
    by_nli += [e.NumSemSets(), e.LUQ(), e.KernelLanguageEntropy()]
    by_nli.append(e.SemanticEntropy(class_probability_estimation="frequency"))

    def score(row):
        stats = {"sample_texts": [[row["response"], *row["samples"]]]}
        shared = 0
        if row["with_nli"]:
            matrices, shared = timed(SemanticMatrixCalculator(nli), stats, [row["prompt"]], None)
            stats |= matrices
            stats |= SemanticClassesCalculator()(stats, [row["prompt"]], None)
        for estimator in by_words + by_nli * row["with_nli"]:
            [uncertainty], seconds = timed(estimator, stats)
            yield str(estimator), -float(uncertainty), seconds + shared * (estimator in by_nli)

    return score


@cache
def uqlm(nli_model):
    """Its default scorers, and entailment. Those that use NLI each pay for their own pairs."""
    from uqlm.black_box import ConsistencyScorer, CosineScorer, MatchScorer
    from uqlm.nli.cluster import SemanticClusterer
    from uqlm.nli.entropy_utils import compute_semantic_entropy, normalize_entropy

    consistency = ConsistencyScorer(nli_model, device="cpu")
    adapt(consistency.nli.model)
    english = "multilingual" not in nli_model
    embedder = "all-MiniLM-L6-v2" if english else "paraphrase-multilingual-MiniLM-L12-v2"
    similarities = {
        "cosine_sim": CosineScorer(f"sentence-transformers/{embedder}"),
        "exact_match": MatchScorer(),
    }

    def negentropy(texts):
        shares = [1 / len(texts)] * len(texts)
        masses = SemanticClusterer(consistency.nli).evaluate(texts, None, shares)[2]
        return 1 - normalize_entropy([compute_semantic_entropy(masses)], len(texts) - 1)[0]

    def score(row):
        asked = [row["response"]], [row["samples"]]
        for name, scorer in similarities.items():
            [value], seconds = timed(scorer.evaluate, *asked)
            yield name, float(value), seconds
        if not row["with_nli"]:
            return
        consistency.nli.probabilities.clear()
        found, seconds = timed(consistency.evaluate, *asked)
        for name in consistency.scorers:
            yield name, float(found[name][0]), seconds
        consistency.nli.probabilities.clear()
        value, seconds = timed(negentropy, [row["response"], *row["samples"]])
        yield "semantic_negentropy", float(value), seconds

    return score


def main(peer, path):
    for row in map(json.loads, sys.stdin):
        score = {"lm-polygraph": polygraph, "uqlm": uqlm}[peer](row["nli_model"])
        scores = {name: [value, seconds] for name, value, seconds in score(row)}
        with Path(path).open("a", encoding="utf-8") as file:
            print(json.dumps({"key": row["key"], "scores": scores}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
