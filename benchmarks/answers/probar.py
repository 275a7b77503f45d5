"""Ilia and Aziz's (2024) AUROCs on Abg-CoQA from their stored labels, and under other labels."""

import logging

from scipy.stats import kendalltau

import prudent
from benchmarks.common import parser, print_table, require

COLUMNS = {
    "ProbAR, people": ("probar", {"verdicts": "sample_adequate_human"}),
    "ProbAR, LM": ("probar", {"verdicts": "sample_adequate_llm"}),
    "Semantic entropy, people": ("semantic-entropy", {"clusters": "clusters_human"}),
    "Semantic entropy, NLI": ("semantic-entropy", {"clusters": "clusters_nli"}),
}
WITHOUT_LABELS = {name: (name, {}) for name in ("self-consistency", "lexical-consistency")}
# From reproducing_results/analyse_abgcoqa.ipynb in evgeniael/probar.
PUBLISHED = {
    "facebook/opt-2.7b": [0.8825, 0.6858, 0.6658, 0.6683],
    "facebook/opt-13b": [0.9210, 0.8181, 0.7432, 0.7807],
    "facebook/opt-30b": [0.9127, 0.7675, 0.6590, 0.5790],
}
LABELS = {
    "People": {"label": "greedy_correct_human"},
    "GPT-3.5": {"label": "greedy_correct_llm"},
    "ROUGE-L over 0.3": {"judge": "rouge-l"},
}


def auroc(beliefs, quantifier, stored, labels):
    found = prudent.evaluate(
        beliefs, quantifier, all_rows=True, meaning="lexical", **stored, **labels
    )
    return found.quantifiers[quantifier].auroc


def main():
    path = parser(__doc__).parse_args().data / "qa/gen_abgcoqa_opt_human.jsonl"
    logging.getLogger("prudent").setLevel(logging.ERROR)
    beliefs = list(prudent.read_beliefs(path, columns={"response": "greedy"}))
    by_model = {name: [b for b in beliefs if b.extra["model"] == name] for name in PUBLISHED}

    table = []
    for model, published in PUBLISHED.items():
        ours = [auroc(by_model[model], *how, LABELS["People"]) for how in COLUMNS.values()]
        for found, due, allowed in zip(ours, published, [5e-5, 5e-5, 0.015, 0.015], strict=True):
            require(abs(found - due) <= allowed, f"{model}: {found} for {due}")
        table.append([model, *(f"{a:.4f} ({b:.4f})" for a, b in zip(ours, published, strict=True))])
    print_table(["Ours (published)", *COLUMNS], table)

    quantifiers = COLUMNS | WITHOUT_LABELS
    means = {
        title: [
            sum(auroc(own, *how, labels) for own in by_model.values()) / 3
            for how in quantifiers.values()
        ]
        for title, labels in LABELS.items()
    }
    table = [
        [name, *(f"{m[i]:.3f} ({sorted(m, reverse=True).index(m[i]) + 1})" for m in means.values())]
        for i, name in enumerate(quantifiers)
    ]
    table.append(
        [
            "Kendall's tau with people",
            *(f"{kendalltau(m, means['People'])[0]:.2f}" for m in means.values()),
        ]
    )
    print_table(["Mean AUROC (rank), labelled by", *LABELS], table)


if __name__ == "__main__":
    main()
