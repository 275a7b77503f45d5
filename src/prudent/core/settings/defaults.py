"""The default models, and where a task starts from other settings than a plain `Policy`'s."""

from typing import Any

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
DEFAULT_SIMILARITY_MODEL = "cross-encoder/stsb-distilroberta-base"
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_BERTSCORE_MODEL = "google-bert/bert-base-multilingual-cased"
CHECKED_IN_INT8 = (DEFAULT_MODEL, DEFAULT_NLI_MODEL, DEFAULT_BERTSCORE_MODEL)
"""Their verdicts were measured beside float32's. Stored policies rely on this list as it is."""
DEFAULT_QUANTIFIER = "consensus"
DEFAULT_AMBIGUITY_THRESHOLD = 0.5
DEFAULT_JUDGE = "learned"

# Eikema and others' (2025) settings.
_HEDGING = {"n": 20, "template": None, "quantifier": "non-contradiction"}
_DISTILLING = {"n": 20, "template": None, "utility": "chrf", "extract": None}

TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "answer": {},
    "sample": {"template": None, "extract": None},
    "decide": {"utility": "chrf", "extract": None},
    "quantify": {"quantifiers": (DEFAULT_QUANTIFIER,)},
    "study": {"quantifiers": ("cheap",)},
    "hedge": _HEDGING,
    "fut": _HEDGING | {"hedge": "postfix", "extract": None},
    "probe": _HEDGING,
    "sft": _DISTILLING,
    "dpo": _DISTILLING,
}
TRANSLATION_DEFAULTS: dict[str, Any] = {"n": 32, "epsilon": 0.02, "search": 5}
"""Samples are good voters and poor candidates, so MBR needs the search's outputs to beat it."""
TRANSLATION_CHOICE: dict[str, Any] = {"utility": "0.5*chrf + 0.5*bleu", "tokenizer": "13a"}
"""Alone, chrF favours long translations, and BLEU cannot tell short ones apart."""
WITHOUT_BLEU = ("bo", "dz", "ja", "km", "ko", "lo", "my", "th", "yue", "zh")
"""Target languages whose words BLEU's usual tokenizer does not find."""
CLAIM_DEFAULTS: dict[str, Any] = {"max_tokens": 256, "template": None}
"""Claims want a long answer, not a brief one."""
