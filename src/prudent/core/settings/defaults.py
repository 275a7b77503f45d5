"""The default models, and the settings in which each task differs from a plain `Policy`."""

from typing import Any

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEFAULT_NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
DEFAULT_SIMILARITY_MODEL = "cross-encoder/stsb-distilroberta-base"
DEFAULT_EMBEDDING_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_BERTSCORE_MODEL = "google-bert/bert-base-multilingual-cased"
MULTILINGUAL_NLI_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
READER_ENCODER = "cross-encoder/nli-deberta-v3-base"
DEFAULT_METRIC_ENCODER = "sentence-transformers/LaBSE"
DEFAULT_STRUCTURE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PINNED_COMMITS = {
    DEFAULT_MODEL: "a10cc1512eabd3dde888204e902eca88bddb4951",
    DEFAULT_NLI_MODEL: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    MULTILINGUAL_NLI_MODEL: "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    READER_ENCODER: "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    DEFAULT_SIMILARITY_MODEL: "6b71347df6e2b34246b53e06d6bce70ef67de368",
    DEFAULT_EMBEDDING_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    DEFAULT_BERTSCORE_MODEL: "3f076fdb1ab68d5b2880cb87a0886f315b8146f8",
    DEFAULT_METRIC_ENCODER: "836121a0533e5664b21c7aacc5d22951f2b8b25b",
    DEFAULT_STRUCTURE_ENCODER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    # COMET's checkpoints name these for their tokenizer and their shape.
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "FacebookAI/xlm-roberta-large": "c23d21b0620b635a76227c604d44e43a9f0ee389",
}
"""A new upload must not change anybody's verdicts. Changing a commit voids stored certificates."""
CHECKED_IN_INT8 = (DEFAULT_MODEL, DEFAULT_NLI_MODEL, DEFAULT_BERTSCORE_MODEL)
"""Their verdicts were measured beside float32's. Stored policies rely on this list as it is."""
DEFAULT_QUANTIFIER = "consensus"
DEFAULT_AMBIGUITY_THRESHOLD = 0.5
DEFAULT_JUDGE = "learned"

_HEDGING = {"n": 20, "template": None}
_AS_PUBLISHED = _HEDGING | {"quantifier": "non-contradiction"}  # by Eikema and others (2025)
_DISTILLING = {"n": 20, "template": None, "utility": "chrf", "extract": None}

TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "answer": {},
    "check": {"template": None},
    "sample": {"template": None, "extract": None},
    "decide": {"utility": "chrf", "extract": None},
    "quantify": {"quantifiers": (DEFAULT_QUANTIFIER,)},
    "study": {"quantifiers": ("cheap",)},
    "hedge": _HEDGING,
    "faithfulness": _AS_PUBLISHED,
    "fut": _AS_PUBLISHED | {"hedge": "postfix", "extract": None},
    "probe": _AS_PUBLISHED,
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
