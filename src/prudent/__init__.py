"""Prudent: draw a language model's belief once; then choose, abstain or hedge from it.

The names in `__all__` are the public API. Submodules are internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from prudent._version import __version__

if TYPE_CHECKING:
    from prudent.api.files import run_file
    from prudent.api.hedges import faithfulness, hedge
    from prudent.api.metrics import train_metric
    from prudent.api.studies import audit, calibrate, evaluate, label, plan
    from prudent.api.tuning import tune_model, tune_structure
    from prudent.api.verbs import answer, ask, clusters, decide, quantify, sample, utility
    from prudent.compare.meaning.entailment import Entailment
    from prudent.compare.utilities.base import Utility
    from prudent.core.belief import Belief, Message, Origin, Sample
    from prudent.core.errors import (
        InputError,
        ModelError,
        PrudentError,
        UndefinedScoreError,
        UnreachableError,
        UtilityError,
    )
    from prudent.core.identity import ModelId
    from prudent.core.segment import Segment
    from prudent.core.settings.policy import Choosing, Scoring
    from prudent.core.settings.sampling import Sampling
    from prudent.formats.files import read_beliefs, write_beliefs
    from prudent.formats.named import Format
    from prudent.formats.segments import read_segments
    from prudent.guarantees.calibration import Calibration
    from prudent.hedging.scales import Scale
    from prudent.metric.loading import load_metric
    from prudent.metric.model import Metric
    from prudent.metric.results import Comparison, MetricEvaluation, SegmentScore
    from prudent.models.base import Draw, IncompleteError, LanguageModel, ScoringModel
    from prudent.models.loading import load_model
    from prudent.parsing.base import Parsed, Parser
    from prudent.policy.answer import Answer, Claim
    from prudent.policy.pipeline import Pipeline
    from prudent.policy.policy import Policy
    from prudent.policy.scoring import Scored
    from prudent.quantifiers.base import Quantifier, Score
    from prudent.quantifiers.toolkit import Toolkit
    from prudent.report.frames import to_frame
    from prudent.rules.base import Decision, Ranking, RuleOptions
    from prudent.run.runner import RunSummary
    from prudent.study.auditing import Audit
    from prudent.study.cmfg import Faithfulness
    from prudent.study.evaluating import Evaluation, Performance
    from prudent.tune.stages import Tuned

__all__ = [
    "Answer",
    "Audit",
    "Belief",
    "Calibration",
    "Choosing",
    "Claim",
    "Comparison",
    "Decision",
    "Draw",
    "Entailment",
    "Evaluation",
    "Faithfulness",
    "Format",
    "IncompleteError",
    "InputError",
    "LanguageModel",
    "Message",
    "Metric",
    "MetricEvaluation",
    "ModelError",
    "ModelId",
    "Origin",
    "Parsed",
    "Parser",
    "Performance",
    "Pipeline",
    "Policy",
    "PrudentError",
    "Quantifier",
    "Ranking",
    "RuleOptions",
    "RunSummary",
    "Sample",
    "Sampling",
    "Scale",
    "Score",
    "Scored",
    "Scoring",
    "ScoringModel",
    "Segment",
    "SegmentScore",
    "Toolkit",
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
    "label",
    "load_metric",
    "load_model",
    "plan",
    "quantify",
    "read_beliefs",
    "read_segments",
    "run_file",
    "sample",
    "to_frame",
    "train_metric",
    "tune_model",
    "tune_structure",
    "utility",
    "write_beliefs",
]

# Imported on first use, so that `import prudent` costs next to nothing.
_HOMES = {
    "api.files": ("run_file",),
    "api.hedges": ("faithfulness", "hedge"),
    "api.metrics": ("train_metric",),
    "api.studies": ("audit", "calibrate", "evaluate", "label", "plan"),
    "api.tuning": ("tune_model", "tune_structure"),
    "api.verbs": ("answer", "ask", "clusters", "decide", "quantify", "sample", "utility"),
    "compare.meaning.entailment": ("Entailment",),
    "compare.utilities.base": ("Utility",),
    "core.belief": ("Belief", "Message", "Origin", "Sample"),
    "core.errors": (
        "InputError",
        "ModelError",
        "PrudentError",
        "UndefinedScoreError",
        "UnreachableError",
        "UtilityError",
    ),
    "core.identity": ("ModelId",),
    "core.segment": ("Segment",),
    "core.settings.policy": ("Choosing", "Scoring"),
    "core.settings.sampling": ("Sampling",),
    "formats.files": ("read_beliefs", "write_beliefs"),
    "formats.named": ("Format",),
    "formats.segments": ("read_segments",),
    "guarantees.calibration": ("Calibration",),
    "hedging.scales": ("Scale",),
    "metric.loading": ("load_metric",),
    "metric.model": ("Metric",),
    "metric.results": ("Comparison", "MetricEvaluation", "SegmentScore"),
    "models.base": ("Draw", "IncompleteError", "LanguageModel", "ScoringModel"),
    "models.loading": ("load_model",),
    "parsing.base": ("Parsed", "Parser"),
    "policy.answer": ("Answer", "Claim"),
    "policy.pipeline": ("Pipeline",),
    "policy.policy": ("Policy",),
    "policy.scoring": ("Scored",),
    "quantifiers.base": ("Quantifier", "Score"),
    "quantifiers.toolkit": ("Toolkit",),
    "report.frames": ("to_frame",),
    "rules.base": ("Decision", "Ranking", "RuleOptions"),
    "run.runner": ("RunSummary",),
    "study.auditing": ("Audit",),
    "study.cmfg": ("Faithfulness",),
    "study.evaluating": ("Evaluation", "Performance"),
    "tune.stages": ("Tuned",),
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
