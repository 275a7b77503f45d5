"""LM-Polygraph's side of `polygraph_values.py`. It runs in that package's environment.

Its estimators are given the statistics that they ask for, from plain passes of the models. As in
the definitions, equal strings count as fully alike, and kernel entropy reads NLI labels.
"""

import json
import sys

import numpy as np
import torch
import transformers
from lm_polygraph import estimators
from lm_polygraph.stat_calculators import SemanticClassesCalculator
from rouge_score.rouge_scorer import RougeScorer
from sentence_transformers import CrossEncoder


def compare(encoder, pairs, if_equal, **options):
    scores = encoder.predict(pairs, **options).astype(float)
    scores[[first == second for first, second in pairs]] = if_equal
    return scores


def statistics(row, network, tokenizer, nli, similarity):
    chat = [{"role": "user", "content": row["prompt"]}]
    prompt = tokenizer.encode(
        tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    )
    logprobs, entropies, states, token_similarity = [], [], [], []

    def spelled(ids):
        return tokenizer.decode(ids, skip_special_tokens=True).strip()

    def asked(ids):
        return f"{row['question']} {spelled(ids)}".strip()

    for ids in row["ids"]:
        output = network(torch.tensor([prompt + ids[:-1]]), output_hidden_states=True)
        steps = torch.distributions.Categorical(logits=output.logits[0, -len(ids) :].double())
        logprobs.append(steps.log_prob(torch.tensor(ids)).tolist())
        entropies.append(steps.entropy().tolist())
        states.append(output.hidden_states[network.config.num_hidden_layers // 2][0, -1].tolist())
        shortened = [(asked(ids), asked(ids[:i] + ids[i + 1 :])) for i in range(len(ids))]
        token_similarity.append(compare(similarity, shortened, 1))

    texts, n = [*map(spelled, row["ids"])], len(row["ids"])
    between = compare(similarity, [(a, b) for a in texts for b in texts], 1).reshape(n, n)
    pairs = [(asked(a), asked(b)) for a in row["ids"] for b in row["ids"]]
    label = nli.config.label2id
    relations = compare(nli, pairs, np.eye(3)[label["entailment"]], apply_softmax=True)
    relations = relations.reshape(1, n, n, 3)
    stats = {
        "greedy_log_likelihoods": logprobs[:1],
        "entropy": entropies[:1],
        "sample_texts": [texts],
        "sample_tokens": [row["ids"]],
        "sample_log_likelihoods": [logprobs],
        "sample_log_probs": [[*map(sum, logprobs)]],
        "sample_embeddings": [states],
        "sample_token_similarity": [token_similarity],
        "sample_sentence_similarity": [between],
        "greedy_sentence_similarity": [between[0]],
        "semantic_matrix_entail": relations[..., label["entailment"]],
        "semantic_matrix_classes": relations.argmax(-1),
        "entailment_id": label["entailment"],
    }
    verdicts = {
        "semantic_matrix_entail": 1.0 * (relations.argmax(-1) == label["entailment"]),
        "semantic_matrix_contra": 1.0 * (relations.argmax(-1) == label["contradiction"]),
    }
    return stats | SemanticClassesCalculator()(stats, [""], None), verdicts


@torch.inference_mode()
def main(task):
    models = (
        transformers.AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(task["model"]),
        CrossEncoder(task["nli_model"]),
        CrossEncoder(task["similarity_model"]),
    )
    lexical = estimators.LexicalSimilarity("rougeL")
    lexical.scorer = RougeScorer(["rougeL"])  # without its stemmer
    peers = {
        "sequence-logprob": estimators.MaximumSequenceProbability(),
        "average-surprisal": estimators.Perplexity(),
        "average-entropy": estimators.MeanTokenEntropy(),
        "monte-carlo-entropy": estimators.MonteCarloSequenceEntropy(),
        "monte-carlo-surprisal": estimators.MonteCarloNormalizedSequenceEntropy(),
        "semantic-entropy": estimators.SemanticEntropy(class_probability_estimation="frequency"),
        "lexical-consistency": lexical,
        "degree": estimators.DegMat(),
        "eigenvalue": estimators.EigValLaplacian(),
        "eccentricity": estimators.Eccentricity(),
        "kernel-entropy": estimators.KernelLanguageEntropy(scale=False),
        "eigenscore": estimators.EigenScore(),
        "sar": estimators.SAR(),
        "cocoa": estimators.CocoaMSP(),
        "cocoa-surprisal": estimators.CocoaPPL(),
        "cocoa-entropy": estimators.CocoaMTE(),
    }
    rows = [statistics(row, *models) for row in task["rows"]]
    results = {}
    for name, estimator in peers.items():
        sign = -1 if name in ("sequence-logprob", "lexical-consistency") else 1
        values = [sign * float(estimator(row[name == "kernel-entropy"])[0]) for row in rows]
        results[name] = ["minus " * (sign < 0) + type(estimator).__name__, values]
    print(json.dumps(results))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
