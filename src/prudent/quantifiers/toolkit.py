"""What quantifiers draw on: the models and comparisons that they share, each loaded on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prudent.compare.judges.lm import LmJudge
from prudent.compare.meaning.base import Meaning
from prudent.compare.meaning.clusters import cluster
from prudent.compare.meaning.entailment import Entailment, NliMeaning
from prudent.compare.meaning.named import load_meaning, load_nli
from prudent.compare.utilities.encoders import cross_encoder, squashed
from prudent.compare.utilities.named import plain_utility
from prudent.core.belief import Belief
from prudent.core.cache import Pair
from prudent.core.errors import InputError
from prudent.core.settings.scoring import Scoring
from prudent.core.stats.arrays import Scores
from prudent.core.text import normalise
from prudent.formats.fields import labels_of_samples
from prudent.models.base import LanguageModel
from prudent.models.loading import ModelSource, ModelSpec, model_for
from prudent.parsing.parsers import extractor


@dataclass(frozen=True)
class Toolkit:
    """Made afresh for a batch, which costs nothing: loaded models outlive it.

    Attributes:
        model: The one that answers, where it is at hand.
    """

    comparing: str
    nli_model: str | Entailment
    scoring: Scoring
    model: ModelSource | None
    device: str | None

    @cached_property
    def meaning(self) -> Meaning:
        return load_meaning(self.comparing, self.nli_model, self.device)

    def nli(self) -> NliMeaning:
        """The NLI model, also where samples are compared without it."""
        return load_nli(self.nli_model, self.device)

    def generator(self) -> LanguageModel:
        if self.model is None:
            raise InputError("this needs the model that answers; name it with -m")
        return model_for(self.model)

    @property
    def judge_source(self) -> ModelSource | None:
        judge = self.scoring.judge_model
        if isinstance(judge, str):
            return ModelSpec(name=judge, device=self.device)
        return self.model if judge is None else judge

    def judge(self) -> LmJudge:
        return self._judge

    @cached_property
    def _judge(self) -> LmJudge:
        if self.judge_source is None:
            raise InputError("this needs a language model as judge; name one with --judge-model")
        return LmJudge(self.judge_source)

    def answer_in(self, text: str) -> str:
        """The part of a response by which it is compared: all of it, unless one is extracted."""
        return text if self.scoring.extract is None else extractor(self.scoring.extract)(text)

    def narrowed(self, beliefs: Sequence[Belief]) -> list[Belief]:
        """The beliefs with each sample cut down to `answer_in`."""
        if self.scoring.extract is None:
            return list(beliefs)
        return [
            replace(b, samples=tuple(replace(s, text=self.answer_in(s.text)) for s in b.samples))
            for b in beliefs
        ]

    def clusters(
        self, beliefs: Sequence[Belief], responses: Sequence[str] | None = None
    ) -> list[list[int]]:
        """Each sample's meaning cluster; then, given responses, the response's.

        Stored clusters know only the samples, so any other response has the cluster -1.
        """
        others = None if responses is None else [[self.answer_in(text)] for text in responses]
        if self.scoring.clusters is None:
            return cluster(self.narrowed(beliefs), self.meaning, others)
        clusters = []
        for place, belief in enumerate(self.narrowed(beliefs)):
            labels = labels_of_samples(belief, self.scoring.clusters)
            known = dict(zip(map(normalise, belief.texts[::-1]), labels[::-1], strict=True))
            clusters.append(
                labels + [known.get(normalise(t), -1) for t in others[place]] if others else labels
            )
        return clusters

    def similarities(self, pairs: Sequence[Pair]) -> Scores:
        """From 0 to 1: by the similarity model, or ROUGE-L where no model compares meanings."""
        differing = [place for place, (first, second) in enumerate(pairs) if first != second]
        asked = [pairs[place] for place in differing]
        values = np.ones(len(pairs))
        if self.comparing == "lexical":
            values[differing] = [plain_utility("rouge-l").matrix([a], [b])[0, 0] for a, b in asked]
        else:
            model = cross_encoder(self.scoring.similarity_model, self.device)
            values[differing] = squashed(model.logits(asked))
        return values
