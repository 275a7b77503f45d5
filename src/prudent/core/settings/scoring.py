"""The settings that say what quantifiers may use. Knows no model."""

from dataclasses import dataclass, fields
from typing import Any

from prudent.compare.judges.adequacy import ADEQUACY_JUDGES
from prudent.compare.utilities.encoders import DEFAULT_EMBEDDING_MODEL, DEFAULT_SIMILARITY_MODEL
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.models.loading import ModelSource, ModelSpec
from prudent.parsing.parsers import extractor


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """The models and stored fields behind the quantifiers. A model is loaded only if it is used.

    Attributes:
        extract: Compare samples by a part of them: number, choice, json:FIELD or regex:PATTERN.
        clusters: A field with each sample's meaning cluster, to use in place of a model's.
        verdicts: A field with each sample's adequacy, to use in place of a judge's.
        adequacy_judge: For probar: lm (the default), nli or reward.
        judge_model: A name, or a model from `load_model`. By default the one that answers.
        reward_model: For the adequacy judge reward: a classifier with one output.
        similarity_model: For sar and cocoa: a cross-encoder of sentence similarity.
        embedding_model: For embedding-eigenscore.
    """

    extract: str | None = None
    clusters: str | None = None
    verdicts: str | None = None
    adequacy_judge: str | None = None
    judge_model: str | ModelSource | None = None
    reward_model: str | None = None
    similarity_model: str = DEFAULT_SIMILARITY_MODEL
    embedding_model: str = DEFAULT_EMBEDDING_MODEL

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_model = isinstance(value, ModelSpec) or hasattr(value, "draw")
            if value is not getattr(Scoring, name) and not (name == "judge_model" and is_model):
                checks.text(name, value)
        if self.extract is not None:
            extractor(self.extract)
        if self.adequacy_judge is not None:
            checks.one_of("adequacy judge", self.adequacy_judge, ADEQUACY_JUDGES)
            if self.verdicts is not None:
                raise InputError("stored verdicts stand in for an adequacy judge; give only one")
        if (self.adequacy_judge == "reward") != (self.reward_model is not None):
            raise InputError("the adequacy judge reward and a reward model go together; give both")

    def to_dict(self) -> dict[str, Any]:
        """As JSON types. Of the judge, only its name is kept."""
        judge = self.judge_model
        if isinstance(judge, ModelSpec):
            judge = judge.name
        elif not isinstance(judge, str | None):
            judge = judge.origin(Sampling()).model
        return vars(self) | {"judge_model": judge}


SCORING_SETTINGS = tuple(field.name for field in fields(Scoring))
