"""A policy: every setting between a prompt and an answer, and the loop that applies them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from prudent import checks
from prudent.answers import Answer, alternatives_of
from prudent.belief import Belief, require_samples
from prudent.errors import InputError
from prudent.formats.documents import read_document, write_document
from prudent.hedging.insertion import STYLES, postfix
from prudent.hedging.phrases import SCALES, phrase_for
from prudent.meaning.base import Meaning
from prudent.meaning.clusters import cluster
from prudent.meaning.entailment import Entailment
from prudent.meaning.named import DEFAULT_NLI_MODEL, MEANINGS, load_meaning
from prudent.models.base import LanguageModel, draw_beliefs
from prudent.quantifiers.base import Score
from prudent.quantifiers.named import QUANTIFIERS, apply_quantifier
from prudent.rules.base import Decision, RuleOptions, best_of, candidates_of
from prudent.rules.named import RULES, apply_rule
from prudent.sampling import SETTINGS, Sampling
from prudent.text import normalise
from prudent.utilities.named import UTILITIES, utility

FORMAT_VERSION = 1

# Left to itself a chat model rambles, and no two of its samples mean quite the same.
_BRIEFLY = Sampling(template="{prompt}\nAnswer in one short sentence.")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How to answer. `ask` and `answer` both run this one object.

    Attributes:
        model: The model that the command line loads when none is named.
        sampling: How beliefs are drawn.
        rule: What chooses the response: mbr, map, majority or meaning.
        utility: For the rule mbr.
        tokenizer: For the utility bleu.
        diagonal: For the rule mbr: a sample votes for itself too.
        meaning: How samples are compared: nli, or lexical, which needs no model.
        nli_model: A Hugging Face id or folder, or your own `Entailment`.
        quantifier: The confidence: agreement, non-contradiction or non-contradiction-loo.
        threshold: Abstain below this confidence. Setting it certifies nothing.
        hedge: postfix, or none.
        scale: The hedge's phrases: plain, or fut as published.
    """

    model: str | None = None
    sampling: Sampling = _BRIEFLY
    rule: str = "mbr"
    utility: str = "rouge-1"
    tokenizer: str | None = None
    diagonal: bool = False
    meaning: str = "nli"
    nli_model: str | Entailment = DEFAULT_NLI_MODEL
    quantifier: str = "agreement"
    threshold: float | None = None
    hedge: str = "postfix"
    scale: str = "plain"

    def __post_init__(self) -> None:
        if self.model is not None:
            checks.text("model", self.model)
        if not isinstance(self.sampling, Sampling):
            checks.refuse("sampling", "a Sampling", self.sampling)
        RULES[self.rule]
        UTILITIES[self.utility]
        if self.tokenizer is not None:
            utility(self.utility, tokenizer=checks.text("tokenizer", self.tokenizer))
        checks.flag("diagonal", self.diagonal)
        checks.one_of("meaning", self.meaning, MEANINGS)
        if not hasattr(self.nli_model, "probabilities"):
            checks.text("nli_model", self.nli_model)
        if QUANTIFIERS[self.quantifier].direction != "confidence":
            raise InputError(
                f"{self.quantifier} is not a confidence between 0 and 1, so it cannot word a "
                "hedge; use agreement or non-contradiction"
            )
        if self.threshold is not None:
            object.__setattr__(self, "threshold", checks.number("threshold", self.threshold, 0, 1))
        checks.one_of("hedge", self.hedge, STYLES)
        checks.one_of("scale", self.scale, SCALES)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed, its own or its sampling's. Unknown ones are errors."""
        own = checks.fields_among("setting", changes, [*_FIELDS, *SETTINGS])
        drawing = {name: own.pop(name) for name in SETTINGS if name in own}
        changed = replace(self, **own)
        return replace(changed, sampling=changed.sampling.replace(**drawing))

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON types."""
        if not isinstance(self.nli_model, str):
            raise InputError("a policy with your own Entailment object cannot be stored")
        return asdict(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as one JSON file."""
        write_document(Path(path), "policy", FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a policy file. Settings that it leaves out keep their defaults."""
        stored = read_document(Path(path), "policy", FORMAT_VERSION)
        try:
            own = checks.fields_among("setting", stored, _FIELDS)
            drawing = checks.fields_among("sampling setting", own.pop("sampling", {}), SETTINGS)
            return cls(**own, sampling=_BRIEFLY.replace(**drawing))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


_FIELDS = tuple(field.name for field in fields(Policy))


def run_policy(
    policy: Policy, beliefs: Sequence[Belief], model: LanguageModel | None, device: str | None
) -> list[Answer]:
    """Answer each belief from the samples that it has, drawing them if it has none."""
    meaning = load_meaning(policy.meaning, policy.nli_model, device)
    if prompts := [belief for belief in beliefs if not belief.samples]:
        if model is None:
            raise InputError("there are no samples, and no model to draw them with")
        drawn = iter(draw_beliefs(model, prompts, policy.sampling))
        beliefs = [belief if belief.samples else next(drawn) for belief in beliefs]
    responses = choose_responses(policy, beliefs, meaning)
    scores = apply_quantifier(policy.quantifier, beliefs, responses, meaning)
    return [
        _answer(policy, *parts)
        for parts in zip(beliefs, responses, scores, cluster(beliefs, meaning), strict=True)
    ]


def score_responses(
    policy: Policy, beliefs: Sequence[Belief], quantifiers: Sequence[str], device: str | None
) -> list[tuple[str, dict[str, Score]]]:
    """Each belief's own response, or else the one that the policy would give, with its scores."""
    for name in quantifiers:
        QUANTIFIERS[name]
    for belief in beliefs:
        require_samples(belief)
    meaning = load_meaning(policy.meaning, policy.nli_model, device)
    chosen = iter(choose_responses(policy, [b for b in beliefs if b.response is None], meaning))
    responses = [next(chosen) if b.response is None else b.response for b in beliefs]
    scores = {name: apply_quantifier(name, beliefs, responses, meaning) for name in quantifiers}
    return [
        (response, {name: column[place] for name, column in scores.items()})
        for place, response in enumerate(responses)
    ]


def choose_responses(policy: Policy, beliefs: Sequence[Belief], meaning: Meaning) -> list[str]:
    """The rule's pick among the candidates that say something; "" if none does."""
    options = RuleOptions(
        partial(utility, policy.utility, tokenizer=policy.tokenizer),
        lambda: meaning,
        policy.diagonal,
    )
    decisions = apply_rule(policy.rule, beliefs, options)
    return [_servable(*pair) for pair in zip(beliefs, decisions, strict=True)]


def _servable(belief: Belief, decision: Decision) -> str:
    candidates = candidates_of(belief)
    if belief.candidates is None:
        speaking = [place for place, sample in enumerate(belief.samples) if not sample.is_silent]
        # Of equal scores, the commoner answer wins, and then one that was not cut off.
        answers = [normalise(text) for text in candidates]
        counts = Counter(answers)
        speaking.sort(key=lambda i: (-counts[answers[i]], belief.samples[i].is_cut_off))
    else:
        speaking = [place for place, text in enumerate(candidates) if text.strip()]
    return candidates[best_of(decision.scores, speaking)].strip() if speaking else ""


def _answer(
    policy: Policy, belief: Belief, response: str, score: Score, clusters: list[int]
) -> Answer:
    refusal_share = sum(sample.is_silent for sample in belief.samples) / len(belief.samples)
    sources = [sample for sample in belief.samples if sample.text.strip() == response]
    cut_off = bool(response and sources) and all(sample.is_cut_off for sample in sources)
    confidence = score.value if response else None
    notes = [score.note] if score.note else []
    if cut_off:
        notes.append("the response was cut off, so it is not hedged; raise max_tokens")

    reason = None
    if not response or refusal_share > 0.5:
        reason = f"{refusal_share:.0%} of the samples are refusals or blank"
    elif policy.threshold is not None:
        if confidence is None or cut_off:
            reason = "the response was cut off" if cut_off else "the confidence is undefined"
        elif confidence < policy.threshold:
            reason = f"confidence {confidence:.3g} is below the threshold {policy.threshold:.3g}"

    if reason:
        text = "I don't know."
    elif cut_off:
        text = f"{response}…"
    elif confidence is None or policy.hedge == "none":
        text = response
    else:
        text = postfix(response, phrase_for(confidence, policy.scale))
    return Answer(
        answer=None if reason else response,
        text=text,
        confidence=confidence,
        abstained=reason is not None,
        reason=reason,
        alternatives=alternatives_of(belief, clusters, response),
        refusal_share=refusal_share,
        notes=tuple(notes),
        belief=belief,
    )
