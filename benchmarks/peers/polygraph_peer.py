"""LM-Polygraph's side of `semantic_entropy.py`. It runs in that package's environment.

Only the three calculators that semantic entropy needs are run. `estimate_uncertainty` would add
a greedy pass, and could not be given this NLI model.
"""

import json
import sys
import time
from types import SimpleNamespace

import torch
import transformers
from lm_polygraph import WhiteboxModel
from lm_polygraph.estimators import SemanticEntropy
from lm_polygraph.stat_calculators import (
    SamplingGenerationCalculator,
    SemanticClassesCalculator,
    SemanticMatrixCalculator,
)
from lm_polygraph.utils.generation_parameters import GenerationParameters


def nli_model(name):
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    network.config.label2id = {label.upper(): i for label, i in network.config.label2id.items()}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return SimpleNamespace(
        deberta=network, deberta_tokenizer=tokenizer, batch_size=10, device="cpu"
    )


def main(task):
    torch.manual_seed(0)
    model = WhiteboxModel(
        transformers.AutoModelForCausalLM.from_pretrained(task["model"], dtype=torch.float32),
        transformers.AutoTokenizer.from_pretrained(task["model"]),
        generation_parameters=GenerationParameters(top_k=0),
        instruct=True,
    )
    calculators = [
        SamplingGenerationCalculator(samples_n=task["n"]),
        SemanticMatrixCalculator(nli_model(task["nli_model"])),
        SemanticClassesCalculator(),
    ]
    estimator = SemanticEntropy(class_probability_estimation="frequency")

    def estimate(prompt, max_tokens):
        stats = {}
        for calculator in calculators:
            stats |= calculator(stats, [prompt], model, max_new_tokens=max_tokens)
        return {"samples": stats["sample_texts"][0], "entropy": float(estimator(stats)[0])}

    estimate("Warm up.", 2)
    wall, cpu = time.perf_counter(), time.process_time()
    rows = [estimate(prompt, task["max_tokens"]) for prompt in task["prompts"]]
    times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    print(json.dumps({"rows": rows, **times}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
