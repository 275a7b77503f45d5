"""Prudent: draw a language model's belief once; then choose, abstain or hedge from it.

The names in `__all__` are the public API. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from prudent._version import __version__

if TYPE_CHECKING:
    from prudent.api.hedges import faithfulness, hedge
    from prudent.api.metrics import train_metric
    from prudent.api.studies import audit, calibrate, evaluate
    from prudent.api.tuning import tune_model
    from prudent.api.verbs import answer, ask, clusters, decide, quantify, sample, utility
    from prudent.compare.meaning.entailment import Entailment
    from prudent.compare.utilities.base import Utility
    from prudent.core.belief import Belief, Origin, Sample
    from prudent.core.errors import (
        InputError,
        ModelError,
        PrudentError,
        UndefinedScoreError,
        UnreachableError,
        UtilityError,
    )
    from prudent.core.segment import Segment
    from prudent.core.settings.choosing import Choosing
    from prudent.core.settings.sampling import Sampling
    from prudent.core.settings.scoring import Scoring
    from prudent.core.settings.tuning import Tuned
    from prudent.formats.files import read_beliefs, write_beliefs
    from prudent.formats.segments import read_segments
    from prudent.guarantees.calibration import Calibration
    from prudent.hedging.scales import Scale
    from prudent.metric.loading import load_metric
    from prudent.metric.model import Metric
    from prudent.metric.results import Comparison, MetricEvaluation, SegmentScore
    from prudent.models.base import IncompleteError, LanguageModel, ScoringModel
    from prudent.models.loading import load_model
    from prudent.policy.answer import Answer, Claim
    from prudent.policy.policy import Policy
    from prudent.quantifiers.base import Quantifier
    from prudent.report.frames import to_frame
    from prudent.rules.base import Decision
    from prudent.study.auditing import Audit
    from prudent.study.cmfg import Faithfulness
    from prudent.study.evaluating import Evaluation, Performance

__all__ = [
    "Answer",
    "Audit",
    "Belief",
    "Calibration",
    "Choosing",
    "Claim",
    "Comparison",
    "Decision",
    "Entailment",
    "Evaluation",
    "Faithfulness",
    "IncompleteError",
    "InputError",
    "LanguageModel",
    "Metric",
    "MetricEvaluation",
    "ModelError",
    "Origin",
    "Performance",
    "Policy",
    "PrudentError",
    "Quantifier",
    "Sample",
    "Sampling",
    "Scale",
    "Scoring",
    "ScoringModel",
    "Segment",
    "SegmentScore",
    "Tuned",
    "UndefinedScoreError",
    "UnreachableError",
    "Utility",
    "UtilityError",
    "__version__",
    "answer",
    "ask",
    "audit",
    "calibrate",
    "clusters",
    "decide",
    "evaluate",
    "faithfulness",
    "hedge",
    "load_metric",
    "load_model",
    "quantify",
    "read_beliefs",
    "read_segments",
    "sample",
    "to_frame",
    "train_metric",
    "tune_model",
    "utility",
    "write_beliefs",
]

# Imported on first use, so that `import prudent` costs next to nothing.
_HOMES = {
    "guarantees.calibration": ("Calibration",),
    "policy.answer": ("Answer", "Claim"),
    "api.hedges": ("faithfulness", "hedge"),
    "api.metrics": ("train_metric",),
    "api.studies": ("audit", "calibrate", "evaluate"),
    "api.tuning": ("tune_model",),
    "api.verbs": ("answer", "ask", "clusters", "decide", "quantify", "sample", "utility"),
    "core.belief": ("Belief", "Origin", "Sample"),
    "core.errors": (
        "InputError",
        "ModelError",
        "PrudentError",
        "UndefinedScoreError",
        "UnreachableError",
        "UtilityError",
    ),
    "formats.files": ("read_beliefs", "write_beliefs"),
    "formats.segments": ("read_segments",),
    "hedging.scales": ("Scale",),
    "compare.meaning.entailment": ("Entailment",),
    "metric.loading": ("load_metric",),
    "metric.model": ("Metric",),
    "metric.results": ("Comparison", "MetricEvaluation", "SegmentScore"),
    "models.base": ("IncompleteError", "LanguageModel", "ScoringModel"),
    "models.loading": ("load_model",),
    "policy.policy": ("Policy",),
    "quantifiers.base": ("Quantifier",),
    "report.frames": ("to_frame",),
    "rules.base": ("Decision",),
    "core.settings.choosing": ("Choosing",),
    "core.settings.sampling": ("Sampling",),
    "core.settings.scoring": ("Scoring",),
    "core.segment": ("Segment",),
    "study.auditing": ("Audit",),
    "study.evaluating": ("Evaluation", "Performance"),
    "study.cmfg": ("Faithfulness",),
    "core.settings.tuning": ("Tuned",),
    "compare.utilities.base": ("Utility",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"prudent.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'prudent' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
