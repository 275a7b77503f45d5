"""What quantifiers draw on: the models and comparisons that they share, each loaded on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.cache import Pair
from prudent.core.errors import InputError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.settings.policy import Scoring
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import Scores
from prudent.formats.fields import labels_of_samples
from prudent.meaning.clusters import assertions, cluster
from prudent.models.encoders import settled_precision
from prudent.models.loading import ModelSource, model_for
from prudent.models.protocol import LanguageModel
from prudent.parsing.field_rules import ignoring
from prudent.parsing.protocol import ParsedBelief, with_reader
from prudent.parsing.registry import parsers_for, stopping_at
from prudent.readers.chain import Chain
from prudent.readers.llm import LmJudge
from prudent.readers.nli import Entailment, NliModel, load_nli
from prudent.readers.protocol import Reader
from prudent.readers.registry import Meaning, chosen_reader, led_by, load_reader, resolve_meaning
from prudent.readers.rules import LEXICAL
from prudent.text.normalise import normalise
from prudent.utilities.lexical import RougeL
from prudent.utilities.neural import cross_encoder, squashed

Found = TypeVar("Found")


@dataclass(frozen=True)
class Toolkit:
    """What a quantifier is handed: the models and comparisons that all of them share.

    It is made afresh for a batch, which costs nothing: loaded models outlive it.
    """

    comparing: Meaning
    nli_model: str | Entailment
    scoring: Scoring
    model: ModelSource | None
    device: str | None
    judge_id: ModelId | None = None
    stop: tuple[str, ...] = ()
    sampling: Sampling | None = None
    reader_setting: str | Reader = "auto"
    _readings: dict[int, ParsedBelief] = field(default_factory=dict, repr=False)
    _clusters: dict[int, dict[str, int]] = field(default_factory=dict, repr=False)
    _held: dict[tuple[int, str], Any] = field(default_factory=dict, repr=False)

    @cached_property
    def reader(self) -> Chain:
        """The chain that answers every open question about a text."""
        local = load_reader(
            self.comparing, self.nli_model, self.device, lambda: self.precision, self.judge
        )
        return led_by(self.chosen_reader, local)

    @cached_property
    def chosen_reader(self) -> Reader | None:
        """The reader that the user put before the local ones, if any."""
        if self.reader_setting == "llm" and self.judge_source is None:
            raise InputError("the reader llm needs a language model; give `model` or `judge_model`")
        return chosen_reader(self.reader_setting, self.device, self.judge)

    @property
    def precision(self) -> str:
        """The precision that was asked for, or what auto comes to here."""
        return settled_precision(self.scoring.precision, self.device)

    @cached_property
    def method(self) -> Meaning:
        """The meaning that was asked for, or what auto comes to here."""
        return resolve_meaning(self.comparing, self.nli_model)

    @property
    def uses_nli(self) -> bool:
        """Whether the meaning may ask an NLI model. Finding out loads none."""
        return self.method in ("auto", "nli", "nli-plain")

    def nli(self) -> NliModel:
        """Return the NLI model, even where samples are compared without it."""
        return load_nli(self.nli_model, self.device, self.precision)

    def generator(self) -> LanguageModel:
        """Return the model that answers."""
        if self.model is None:
            raise InputError("this needs the model that answers; name it with `model`")
        return model_for(self.model)

    @property
    def judge_source(self) -> ModelSource | None:
        judge = self.scoring.judge_model
        if isinstance(judge, str):
            saved = self.judge_id or ModelId(judge)
            return ModelSpec.of(saved, device=self.device, flag="judge_base_url")
        return self.model if judge is None else judge

    def judge(self) -> LmJudge:
        return self._judge

    @cached_property
    def _judge(self) -> LmJudge:
        if self.judge_source is None:
            raise InputError("this needs a language model as judge; name one with `judge_model`")
        return LmJudge(self.judge_source, None if self.scoring.judge_model else self.sampling)

    def read(self, belief: Belief) -> ParsedBelief:
        """Parse a belief once for all callers, including those that pass its `shown` form."""
        if id(belief) not in self._readings:
            parsers = [with_reader(p, self.reader) for p in parsers_for(self.scoring.extract)]
            if ignored := self.scoring.ignore_fields:
                parsers.append(ignoring(ignored))
            reading = ParsedBelief(
                belief, (stopping_at(self.stop), *parsers) if self.stop else parsers
            )
            self._readings[id(belief)] = self._readings[id(reading.shown)] = reading
        return self._readings[id(belief)]

    def answers_in(self, beliefs: Sequence[Belief], responses: Sequence[str]) -> list[str]:
        """Return the part of each belief's response by which it is compared."""
        pairs = zip(map(self.read, beliefs), responses, strict=True)
        return [reading.compared(reading.of(text)) for reading, text in pairs]

    def narrowed(self, beliefs: Sequence[Belief]) -> list[Belief]:
        """Return the beliefs with each sample cut down to its answer."""
        return [self.read(belief).answers for belief in beliefs]

    def compare(
        self, how: Callable[..., Sequence[Found]], beliefs: Sequence[Belief], *more: Sequence[Any]
    ) -> list[Found]:
        """Call `how(narrowed beliefs, *more, reader)`. Exact answers are never put to a model."""
        found: dict[int, Found] = {}
        for is_exact in {self.read(belief).is_exact for belief in beliefs}:
            rows = [i for i, belief in enumerate(beliefs) if self.read(belief).is_exact == is_exact]
            columns = ([column[i] for i in rows] for column in (self.narrowed(beliefs), *more))
            reader = LEXICAL if is_exact else self.reader
            found |= zip(rows, how(*columns, reader), strict=True)
        return [found[place] for place in range(len(beliefs))]

    def clusters(
        self, beliefs: Sequence[Belief], responses: Sequence[str] | None = None
    ) -> list[list[int]]:
        """Return each sample's meaning cluster, followed by the response's if one is given.

        Stored clusters know only the samples, so any other response has the cluster -1.
        """
        others = None if responses is None else [[a] for a in self.answers_in(beliefs, responses)]
        if self.scoring.clusters is None:
            return self._clusters_by_meaning(beliefs, others or [[]] * len(beliefs))
        clusters = []
        for place, belief in enumerate(self.narrowed(beliefs)):
            labels = labels_of_samples(belief, self.scoring.clusters)
            known = dict(zip(map(normalise, belief.texts[::-1]), labels[::-1], strict=True))
            clusters.append(
                labels + [known.get(normalise(t), -1) for t in others[place]] if others else labels
            )
        return clusters

    def _clusters_by_meaning(
        self, beliefs: Sequence[Belief], others: Sequence[list[str]]
    ) -> list[list[int]]:
        """Cluster a belief once, and again only to place a text that is none of its samples."""
        texts = [[*assertions(b), *o] for b, o in zip(self.narrowed(beliefs), others, strict=True)]
        forms = [[*map(normalise, row)] for row in texts]
        known = [self._clusters.setdefault(id(self.read(belief)), {}) for belief in beliefs]
        new = [i for i, row in enumerate(forms) if not known[i].keys() >= set(row)]
        asked = [beliefs[i] for i in new], [others[i] for i in new]
        found = self.compare(lambda some, more, by: cluster(some, by, more), *asked)
        for place, labels in zip(new, found, strict=True):
            known[place].update(zip(forms[place], labels, strict=True))
        return [[label[form] for form in row] for label, row in zip(known, forms, strict=True)]

    def similarities(self, pairs: Sequence[Pair]) -> Scores:
        """Score pairs from 0 to 1 by the similarity model, or by ROUGE-L where no NLI is used."""
        differing = [place for place, (first, second) in enumerate(pairs) if first != second]
        asked = [pairs[place] for place in differing]
        values = np.ones(len(pairs))
        if not self.uses_nli:
            values[differing] = [RougeL().matrix([a], [b])[0, 0] for a, b in asked]
        else:
            model = cross_encoder(self.scoring.similarity_model, self.device)
            values[differing] = squashed(model.logits(asked))
        return values
