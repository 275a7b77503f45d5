"""What a policy gives back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief, TypedSample
from prudent.beliefs.usage import Usage
from prudent.core.notebook import Bar, html
from prudent.formats.beliefs import question_fields

SELF_AGREEMENT, JUDGED, CALIBRATED = "self-agreement", "judged", "calibrated"
GROUNDED = "grounded"
CONFIDENCE_MEANS = {
    SELF_AGREEMENT: (
        "confidence is the model's agreement with itself, not the chance of being right"
    ),
    JUDGED: "confidence is a judge's opinion, not the chance of being right",
    GROUNDED: "confidence is how far the context bears it out, not the chance of being right",
    CALIBRATED: "confidence is the chance of being right, as calibrated on labelled questions",
}
UNCERTIFIED = "uncertified"
ABSTENTION = "I don't know."
READ_FIELDS = ("parsed", "unreadable", "fields", "tool_calls")
"""A row has these only where they hold something."""


class Alternative(NamedTuple):
    """One meaning among the samples. Blanks and refusals together have the text ""."""

    text: str
    share: float


class Clarification(NamedTuple):
    """How ambiguous the question seemed, from 0 to 1, and the exchange if Prudent asked back."""

    ambiguity: float | None
    question: str | None
    reply: str | None


@dataclass(frozen=True)
class Claim:
    """A sentence, list item or table cell of an answer, or a fact that one of them states.

    Attributes:
        start: With `end`, its place in the `response`; None if that has it in other words only.
        support: From 0 to 1; None if it was not checked. Without a context it is, with
            `contradicted` and `silent`, a share of the other samples.
        pinned: It is too weak to stay, but a step or a list depends on it, so it is marked.
        verdict: Of the context: "supported", "unsupported" or "contradicted".
        passage: Where the context comes nearest: a passage's id or place from 0, or a JSON path.
        evidence: That sentence of the context; without one, a sample's that supports the claim.
        against: A sample's sentence that contradicts it.
        doubted: Where the context does not support it, its words that are most likely wrong.
    """

    text: str
    start: int | None
    end: int | None
    support: float | None = None
    contradicted: float | None = None
    silent: float | None = None
    phrase: str | None = None
    dropped: bool = False
    _: KW_ONLY
    pinned: bool = False
    verdict: str | None = None
    passage: int | str | None = None
    evidence: str | None = None
    against: str | None = None
    doubted: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types, without those that are empty and optional."""
        optional = "pinned", "evidence", "against", "doubted"
        empty = {name for name in optional if not getattr(self, name)}
        empty |= set() if self.verdict else {"verdict", "passage"}
        return {name: value for name, value in vars(self).items() if name not in empty}


class Grounding(NamedTuple):
    """How far the context bears an answer out, with the verdict on its weakest `claim`."""

    groundedness: float
    verdict: str
    claim: str
    passage: int | str | None
    evidence: str | None


class Signal(NamedTuple):
    """One thing that a verdict rests on, and the requests and tokens that it cost.

    Attributes:
        name: "logprobs", "schema", "context", "review" or "samples".
        value: From 0 to 1, and higher if it speaks for the reply. None if it came to nothing.
    """

    name: str
    value: float | None
    requests: int = 0
    tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An answer or an abstention.

    Attributes:
        answer: The chosen response, plain; None after an abstention.
        text: What to show: the response with its hedge, the model's own refusal, or the text
            that stands in for a withheld reply.
        confidence: In [0, 1]; None where it is undefined, and then `notes` or `reason` says why.
        confidence_kind: "calibrated" is the chance of being right. "self-agreement", among the
            samples, "grounded", in the context, and "judged", a model's opinion, are not.
        phrase: The scale's words for the confidence, if the answer takes a hedge.
        certified: Whether the policy's certified error rate covers this row. If a calibrated
            policy's does not, `notes` says why.
        abstained: Whether the policy declined to answer.
        reason: Why it did.
        refused: Whether the abstention is the model's own refusal, which `text` then holds.
        alternatives: Every meaning among the samples, the chosen one too, commonest first.
        refusal_share: Of the samples, the share that are refusals or blank.
        samples_used: Fewer than the policy allows if it stopped early.
        response: What the rule chose, also if it was then withheld or had claims dropped.
        parsed: What the samples were read as, such as "text", "final" or "json".
        unreadable: How many samples held no such answer. They count against the confidence.
        fields: Of JSON or tool calls, each one's `value` and `confidence`, by its path.
        tool_calls: The chosen ones, in OpenAI's shape; None after an abstention.
        set: Under a policy with `classes`, those that may be the true one, likeliest first.
        stage: Of a cascade, the one that this is from: 1 or 2.
        claims: Those of a long answer, under a policy with `claims`.
        grounding: What the row's context says of a whole answer.
        signals: From `check`, the signals that were taken, in order.
        why_low: From `check`, one sentence on why the confidence is low or missing, if it is.
        clarification: What came of `clarify`.
        notes: Anything else that a reader of `confidence` should know.
        usage: Its requests and tokens.
        error: Among several rows, why this one failed. It then counts as an abstention.
        reply_id: If the verdict was logged, the id under which `add_label` finds it.
        belief: The samples behind all this.
    """

    answer: str | None
    text: str
    confidence: float | None
    confidence_kind: str
    phrase: str | None = None
    certified: bool
    abstained: bool
    reason: str | None
    refused: bool = False
    alternatives: tuple[Alternative, ...]
    refusal_share: float
    samples_used: int
    response: str | None = None
    parsed: str | None = None
    unreadable: int = 0
    fields: dict[str, dict[str, Any]] | None = field(default=None, hash=False)
    tool_calls: tuple[dict[str, Any], ...] | None = field(default=None, hash=False)
    set: tuple[str, ...] | None = None
    stage: int | None = None
    claims: tuple[Claim, ...] | None = None
    grounding: Grounding | None = None
    signals: tuple[Signal, ...] | None = None
    why_low: str | None = None
    clarification: Clarification | None = None
    notes: tuple[str, ...]
    usage: Usage = field(default=Usage(), compare=False)
    error: str | None = None
    reply_id: str | None = None
    belief: Belief = field(repr=False)
    # Each claim behind `grounding`, which has only the weakest.
    _checked: tuple[Claim, ...] = field(default=(), repr=False, compare=False)
    _typed: Any = field(default=None, repr=False, compare=False)  # the user's object or class

    @property
    def value(self) -> Any:
        """The `answer` as your Pydantic type, if the reply or the `response_format` had one.

        It is None after an abstention.
        """
        if self.answer is None:
            return None
        if isinstance(self._typed, type):
            return self._typed.model_validate_json(self.answer)  # type: ignore[attr-defined]
        own = (
            s for s in self.belief.samples if isinstance(s, TypedSample) and s.text == self.answer
        )
        return next((sample.value for sample in own), None) if self._typed is None else self._typed

    @property
    def mode(self) -> str:
        """What the hedge is true to: "faithful" to the samples, or as `confidence_kind` says."""
        return "faithful" if self.confidence_kind == SELF_AGREEMENT else self.confidence_kind

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        if self.claims is None:
            rows = [(Bar(share), text) for text, share in self.alternatives]
            return html(self.text, ("Share", "Meaning"), rows, self._remarks())
        claims = [(None if c.support is None else Bar(c.support), c.text) for c in self.claims]
        return html(self.text, ("Support", "Claim"), claims, self._remarks())

    def _remarks(self) -> list[str]:
        sure = "Undefined" if self.confidence is None else f"{self.confidence:.0%}"
        said = [f"{sure}: {CONFIDENCE_MEANS[self.confidence_kind]}", self.reason, *self.notes]
        said.insert(1, self.why_low)
        if tokens := self.usage.total_tokens:
            about = "about " * self.usage.estimated
            said.append(f"Requests: {self.usage.requests:,}. Tokens: {about}{tokens:,}.")
        return [remark for remark in said if remark]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types, without those that are empty and optional."""
        values = question_fields(self.belief) | vars(self)
        del values["belief"], values["_typed"], values["_checked"]
        values["mode"] = self.mode
        values["tool_calls"] = list(self.tool_calls or ())
        values["set"] = list(self.set or ())
        values["usage"] = self.usage != Usage() and dict(vars(self.usage))
        for name in (*READ_FIELDS, "refused", "set", "stage", "usage", "error", "reply_id"):
            if not values[name]:
                del values[name]
        if self.signals is None:
            del values["signals"], values["why_low"]
        else:
            values["signals"] = [signal._asdict() for signal in self.signals]
        if self.claims is None:
            del values["response"], values["claims"]
        else:
            values["claims"] = [claim.to_dict() for claim in self.claims]
        for name in ("grounding", "clarification"):
            if own := values.pop(name):
                values[name] = own._asdict()
        alternatives = [alternative._asdict() for alternative in self.alternatives]
        return values | {"alternatives": alternatives, "notes": list(self.notes)}


def alternatives_of(
    names: Sequence[str], clusters: Sequence[int], chosen: str
) -> tuple[Alternative, ...]:
    """Name each cluster by the chosen response if it holds it, else by its commonest text."""
    members: dict[int, Counter[str]] = {}
    for name, cluster in zip(names, clusters, strict=True):
        members.setdefault(cluster, Counter())[name] += 1
    ranked = sorted(members.values(), key=lambda texts: (-texts.total(), chosen not in texts))
    return tuple(
        Alternative(
            chosen if chosen in texts else texts.most_common(1)[0][0], texts.total() / len(clusters)
        )
        for texts in ranked
    )


def uncertified(answer: Answer, why: str) -> Answer:
    return replace(answer, certified=False, notes=(*answer.notes, f"{UNCERTIFIED}: {why}"))


def why_uncertified(answer: Answer) -> str | None:
    return next((note for note in answer.notes if note.startswith(UNCERTIFIED)), None)


def is_void(answer: Answer) -> bool:
    """Return whether the answer lies outside what its policy was calibrated on."""
    return why_uncertified(answer) is not None
