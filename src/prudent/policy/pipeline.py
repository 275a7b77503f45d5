"""The one way to run a policy: draw, parse, choose, score, act."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import wraps
from typing import Any, ParamSpec, Self

from prudent.beliefs.belief import Belief, Origin, belief_list, has_sources
from prudent.beliefs.usage import Meter
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelId, ModelSpec, stored_id
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_MODEL
from prudent.core.settings.sampling import Sampling
from prudent.core.survey import Fact, Survey
from prudent.models.identity import has_changed
from prudent.models.loading import ModelSource, identify, kept_to, model_for, own_model
from prudent.models.protocol import draw_beliefs
from prudent.parsing.protocol import ParsedBelief
from prudent.policy import act, cascade, certificate, choose, draw
from prudent.policy import score as scoring
from prudent.policy.answer import Answer, uncertified
from prudent.policy.certificate import asked_traits, traits_of
from prudent.policy.inputs import is_unsampled, ready_to_judge
from prudent.policy.policy import (
    Policy,
    calibration_in_use,
    certifies_replies,
    model_of,
    quantifiers_of,
)
from prudent.policy.score import Scored
from prudent.quantifiers import selection
from prudent.quantifiers.registry import COMBINED
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.learned import LearnedReader
from prudent.rules.protocol import Decision, RuleOptions
from prudent.rules.registry import reads
from prudent.rules.utilities import specs_of

Arguments = ParamSpec("Arguments")
_GIVEN_RESPONSE = "the policy was calibrated on its own choice of response"
UNCHECKED = "the samples name no model, so it was not checked to be the one that was calibrated"


def metered(answering: Callable[Arguments, list[Answer]]) -> Callable[Arguments, list[Answer]]:
    """Wrap a function so that each answer it returns has the requests and tokens spent on it."""

    @wraps(answering)
    def counting(*arguments: Arguments.args, **named: Arguments.kwargs) -> list[Answer]:
        meter = Meter()
        with meter.running():
            answers = answering(*arguments, **named)
        if not meter.total:
            return answers
        shares = meter.shares([(a.belief.prompt, a.belief.context) for a in answers])
        return [replace(a, usage=usage) for a, usage in zip(answers, shares, strict=True)]

    return counting


@dataclass(frozen=True)
class Pipeline:
    """A policy, ready to run. Each method runs the first steps of one sequence.

    It pickles, loads models on first use, and is safe on threads.

    Attributes:
        model: From `load_model`, a function, or a local one's name. By default the one that the
            policy names, or that drew the saved samples.
        device: Where local models run.
        first_n: Of saved samples, read only so many. By default all; under a calibrated policy, as
            many as it was calibrated with.
        then: For a cascade's second stage, its model or its saved beliefs. By default the local
            model that the policy names.
    """

    policy: Policy
    model: ModelSource | None = None
    _: KW_ONLY
    device: str | None = None
    first_n: int | None = None
    then: ModelSource | Sequence[Belief] | cascade.Saved | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.policy, Policy):
            checks.refuse("policy", "a Policy, such as Policy.load(path)", self.policy)
        if self.policy.calibration and self.policy.calibration.runs:
            raise InputError(
                "this policy is for agents' finished runs; apply it with `prudent runs`"
            )
        if self.first_n is not None:
            Sampling(n=self.first_n)
        elif self.policy.calibration:
            vars(self)["first_n"] = self.policy.sampling.n
        if isinstance(name := vars(self)["model"], str | os.PathLike):
            vars(self)["model"] = ModelSpec(name=os.fspath(name), device=self.device)
        elif not isinstance(name, ModelSpec | None):
            vars(self)["model"] = own_model(name)
        if self.model is not None and self.policy.calibration:
            vars(self)["model"] = kept_to(self.model, model_of(self.policy))
        if isinstance(self.then, Sequence) and not isinstance(self.then, str):
            vars(self)["then"] = cascade.Saved(self.then)

    def sample(self, beliefs: Sequence[Belief]) -> list[Belief]:
        """Return each belief with the samples that the policy goes by, drawing any missing."""
        beliefs = belief_list(beliefs)
        if self.model is not None and not self.policy.early_stop:
            drew = next((b.origin.id for b in beliefs if b.origin and b.samples), None)
            beliefs = draw_beliefs(
                model_for(kept_to(self.model, drew)), beliefs, self.policy.sampling
            )
        admitted = [*map(self.admit, beliefs)]
        return draw.draw(self.policy, admitted, self._fit(admitted, ())[1])

    def decide(self, beliefs: Sequence[Belief]) -> list[Decision]:
        """Return the rule's pick for each belief."""
        readings, _, tools = self._read(beliefs, ())
        return choose.decide(self.policy, readings, tools)

    def quantify(self, beliefs: Sequence[Belief], names: Sequence[str]) -> list[Scored]:
        """Score each belief's own response, or else the one that the policy would give.

        Args:
            names: Of quantifiers; the sets cheap and all; or combined, a calibrated chance.
        """
        asked = [names] if isinstance(names, str) else checks.texts("names", names)
        admitted = [self.admit(belief, asked) for belief in belief_list(beliefs)]
        return scoring.score(self.policy, *self._read(admitted, asked))

    @metered
    def answer(self, beliefs: Sequence[Belief], *, keep_responses: bool = False) -> list[Answer]:
        """Return an answer or an abstention for each belief.

        Args:
            keep_responses: A belief's own response stands in for the rule's choice.
        """
        policy, given, second = self.policy, belief_list(beliefs), self.second()
        given = [self.admit(belief, ()) for belief in given] if keep_responses else given
        asked = [
            b
            if b.response is None
            else replace(b, response=b.response.strip() if keep_responses else None)
            for b in given
        ]
        readings, names, tools = self._read(asked, quantifiers_of(policy))
        if policy.claims:
            scored = scoring.score_claims(policy, readings, tools)
        else:
            scored = scoring.score(policy, readings, names, tools)
        settings = certificate.certified_settings(policy, tools) if policy.calibration else {}
        answers = []
        acted = act.act(policy, scored, tools)
        for belief, row, answer in zip(given, scored, acted, strict=True):
            answer = self._vouched_for(answer, row, settings)
            if belief.response is not None:
                answer = replace(answer, belief=replace(answer.belief, response=belief.response))
            if is_unsampled(answer.belief):
                bare = replace(answer.belief, samples=())
                answer = replace(answer, belief=bare, samples_used=0, alternatives=())
            answers.append(answer)
        if second is None:
            return answers
        passed = [i for i, a in enumerate(answers) if a.abstained and asked[i].response is None]
        find = self.then.beside if isinstance(self.then, cascade.Saved) else cascade.to_draw
        later = second.answer([find(given[place]) for place in passed]) if passed else []
        joined = {i: cascade.joined(answers[i], a) for i, a in zip(passed, later, strict=True)}
        return [joined.get(i) or replace(answer, stage=1) for i, answer in enumerate(answers)]

    def _vouched_for(self, answer: Answer, row: Scored, settings: dict[str, Any]) -> Answer:
        """Mark the answer as uncertified if the policy's certificate does not cover it."""
        belief, calibration = answer.belief, self.policy.calibration
        why = self._why_void(settings, belief, row._reading)
        if why is None and calibration and row._weighed:
            why = row._weighed.why_outside(calibration, belief)
        if why:
            return uncertified(answer, why)
        if not answer.certified or is_unsampled(belief):
            return answer
        if belief.response is not None and not self.policy.claims:
            return uncertified(answer, _GIVEN_RESPONSE)
        is_named = certificate.source_of(belief)["model"]
        return answer if is_named else replace(answer, notes=(*answer.notes, UNCHECKED))

    def why_uncertified(self, belief: Belief | None = None) -> str | None:
        """Return why no certificate covers this belief, or by default the policy's own draws.

        The result is None if a certificate does.
        """
        if self.policy.calibration is None or self.policy.calibration.risk is None:
            return "the policy certifies no error rate; see `prudent calibrate`"
        if certifies_replies(self.policy):  # the rest is known only from a reply
            return certificate.why_changed(self.policy.calibration, self.depends_on("certificate"))
        if why := self._why_not(belief):
            return why
        if (second := self.second()) is None or isinstance(self.then, cascade.Saved):
            return None
        return second._why_not(belief and cascade.to_draw(belief))

    def _why_not(self, belief: Belief | None) -> str | None:
        fitted = self.fitted_to(Survey.of([self.facts(belief or Belief())]))
        reading = fitted.tools().read(self.admit(belief)) if belief and belief.samples else None
        if belief is None or not belief.samples:
            model = identify(fitted.with_model().model)  # type: ignore[arg-type]
            drawn_by = {n: getattr(model, n) for n in ("revision", "dtype", "endpoint")}
            belief = replace(
                belief or Belief(), origin=Origin(model.name, self.policy.sampling, **drawn_by)
            )
        settings = certificate.certified_settings(self.policy, fitted.tools())
        return self._why_void(settings, belief, reading)

    def require_chooser(self) -> None:
        if certifies_replies(self.policy):
            raise InputError(
                "this policy was calibrated on your own replies, so it chooses none; use it with "
                "`prudent check`, or with `prudent serve` in front of an endpoint"
            )

    def second(self) -> "Pipeline | None":
        """Return the pipeline of a cascade's second stage, or None if the policy is no cascade."""
        if (stage := cascade.stage_of(self.policy)) is None:
            return None
        policy, model = cascade.second_policy(self.policy, stage), vars(self)["then"]
        if isinstance(model, cascade.Saved):
            return Pipeline(policy, device=self.device)
        if model is None and (named := model_of(policy)):
            model = ModelSpec.of(named, device=self.device, flag="then_base_url")
        if model is None:
            raise InputError(
                "the policy is a cascade, and Prudent did not draw its second stage; give that "
                "stage's saved beliefs with `then`, or its model with `then_model`"
            )
        return Pipeline(policy, model, device=self.device)

    def load(self) -> None:
        """Load every model that this policy needs, so that no answer waits for one."""
        policy, tools = self.policy, self.fitted_to(Survey.of([self.facts(Belief())])).tools()
        certificate.certified_settings(policy, tools)  # which builds the rule's utilities
        if tools.model is not None:
            tools.generator()
        if tools.chosen_reader is not None:
            tools.chosen_reader.load()
        if tools.uses_nli:
            tools.nli().load()
            if ours := tools.reader.first_of(LearnedReader):
                ours.load()
        if policy.scoring.judge_model is not None and tools.judge_source is not None:
            model_for(tools.judge_source)
        if reads(policy.rule, "utility") and all(s.served for s in specs_of(policy.utility)):
            self.options().utility().matrix(["a b"], ["a c"])  # compiles
        if not isinstance(self.then, cascade.Saved) and (second := self.second()):
            second.load()

    def changed(self, **changes: Any) -> Self:
        """Return the pipeline under a changed policy. It reads all of a belief's samples."""
        changed = copy(self)
        vars(changed).update(policy=self.policy.replace(**changes), first_n=None)
        return changed

    def tools(self) -> Toolkit:
        policy = self.policy
        scoring = policy.scoring
        sealed = policy.calibration and policy.calibration.settings
        if sealed and scoring.precision == "auto":  # whatever this machine would choose
            scoring = replace(scoring, precision=sealed.get("precision", "float32"))
        comparing = policy.meaning, policy.nli_model, scoring
        asking = policy._judge, policy.sampling.stop, policy.sampling
        return Toolkit(*comparing, self.model, self.device, *asking, policy.reader)

    def options(self) -> RuleOptions:
        return choose.rule_options(self.policy, self.tools())

    def with_model(self) -> Self:
        """Return the pipeline with a model: its own, the policy's, or else the default."""
        if self.model is not None:
            return self
        named = model_of(self.policy) or ModelId(DEFAULT_MODEL)
        return replace(self, model=ModelSpec.of(named, device=self.device))

    def admit(self, belief: Belief, quantifiers: Sequence[str] | None = None) -> Belief:
        """Return the belief with only the samples that will be read.

        Args:
            quantifiers: Where the belief's own response is to be judged: by these, or if there
                are none, by the policy. If its context is enough for that, it needs no samples.
        """
        if quantifiers is not None:
            belief = ready_to_judge(
                self.policy, belief, quantifiers, can_draw=self.model is not None
            )
        is_cut = self.first_n and belief.samples and not is_unsampled(belief)
        return belief.first(self.first_n or 1) if is_cut else belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        """Yield what a `Survey` needs to know of this belief, and refuse its malformed fields."""
        if isinstance(self.then, cascade.Saved) and belief.prompt is not None:
            self.then.beside(belief)
        if has_sources(belief):
            yield "has", "context"
        if not belief.samples:
            yield "lacks", "samples"
            return
        yield "source", json.dumps(certificate.source_of(belief))
        yield "samples", str(len(belief.samples))
        if belief.origin:
            yield "seed", str(belief.origin.sampling.seed)
        yield from selection.facts_of(belief, self.policy.scoring)

    def fitted_to(self, survey: Survey) -> "Pipeline":
        """Return the pipeline with the model that the surveyed rows need."""
        model = self.model
        if model is None and survey.lacking("samples") and self.policy.model:
            model = self.with_model().model
        elif model is None and (drew := model_behind(survey)):
            model = ModelSpec.of(drew, device=self.device)
        fitted = _Fitted(self.policy, model, device=self.device, then=self.then)
        vars(fitted)["first_n"] = self.first_n
        return fitted

    def supported(self, names: Sequence[str], survey: Survey) -> tuple[str, ...]:
        """Return the quantifiers with their sets spelled out, and refuse those the rows lack."""
        self.require_chooser()
        tools = self.tools()
        chosen = selection.select([name for name in names if name != COMBINED], survey, tools)
        if COMBINED not in names:
            return chosen
        if (calibration := calibration_in_use(self.policy)) is None or calibration.sets:
            raise InputError(
                "combined is fitted to labels; give a `policy` from `prudent calibrate`"
            )
        selection.select(quantifiers_of(self.policy), survey, tools)
        return (*chosen, COMBINED)

    def depends_on(self, task: str, names: Sequence[str] = ()) -> dict[str, Any]:
        """Return all that a task's results depend on besides its input, as JSON types.

        This checks that each model exists.

        Args:
            task: certificate, decide, quantify (by `names`) or answer.
        """
        if task == "certificate":
            return certificate.certified_settings(self.policy, self.tools())
        settings = certificate.task_settings(self.policy, self.tools(), task, names, self.first_n)
        if isinstance(self.then, cascade.Saved):
            return settings | {"then": self.then.digest}
        second = self.second() if task == "answer" else None
        return settings | ({"then": str(identify(second.model))} if second and second.model else {})

    def _fit(
        self, beliefs: Sequence[Belief], names: Sequence[str]
    ) -> tuple[Sequence[str], Toolkit]:
        fitted = self.fitted_to(survey := Survey.of(map(self.facts, beliefs)))
        return fitted.supported(names, survey), fitted.tools()

    def _read(
        self, beliefs: Sequence[Belief], names: Sequence[str]
    ) -> tuple[list[ParsedBelief], Sequence[str], Toolkit]:
        """Draw and parse the beliefs, once it is known that they can support the quantifiers."""
        self.require_chooser()
        admitted = [*map(self.admit, belief_list(beliefs))]
        names, tools = self._fit(admitted, names)
        return [*map(tools.read, draw.draw(self.policy, admitted, tools))], names, tools

    def _why_void(
        self, settings: dict[str, Any], belief: Belief, reading: ParsedBelief | None
    ) -> str | None:
        if (calibration := self.policy.calibration) is None:
            return None
        if self.first_n not in (None, n := self.policy.sampling.n):
            return f"the policy was calibrated with n {n}, not {self.first_n}"
        why = certificate.why_void(calibration, settings, belief)
        if why or (reading is None and belief.prompt is None):  # nothing was asked yet
            return why
        traits = traits_of(reading) if reading else asked_traits(belief)
        return certificate.why_outside(calibration, belief, traits)


class _Fitted(Pipeline):
    def _fit(
        self, beliefs: Sequence[Belief], names: Sequence[str]
    ) -> tuple[Sequence[str], Toolkit]:
        return names, self.tools()


def model_behind(survey: Survey) -> ModelId | None:
    """Return the local model that drew every row, if one did. No endpoint is called unasked."""
    sources = [json.loads(source) for source in survey.values("source")]
    models = {stored_id(source) if source.get("dtype") else None for source in sources}
    if len(models) != 1 or (model := models.pop()) is None:
        return None
    if has_changed(model):
        warn_once(f"the folder {model.name} no longer holds the model that drew these samples")
        return None
    return model
