"""The gate's verdict on one tool call, and the words in which it explains a doubt."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, TypeAlias

from prudent.beliefs.belief import Sample
from prudent.beliefs.usage import Usage
from prudent.parsing.protocol import Parsed
from prudent.parsing.tool_calls import arguments_by_tool
from prudent.text import json_values
from prudent.text.normalise import shortened

Decision: TypeAlias = Literal["allow", "ask", "refuse"]

_STRICTEST_FIRST = ("refuse", "ask", "allow")
_QUOTED = 80  # characters
_MOST_NAMED = 3


@dataclass(frozen=True)
class Doubt:
    """One doubtful argument of a tool call.

    Attributes:
        argument: Its name, or a path such as `items[0].id`.
        value: What the call gives for it, or None if the call leaves it out.
        source: Where the value comes from: `user`, `tool`, `system`, `sum`, `own` (the model's
            own choice, such as a flag) or `nowhere`. None if that was not checked.
        rivals: The other values that the model gave when it was asked again, commonest first.
        repeated: How many samples gave the call's own value.
    """

    argument: str
    value: Any
    source: str | None = None
    rivals: tuple[Any, ...] = ()
    repeated: int = 0


@dataclass(frozen=True, kw_only=True)
class CallVerdict:
    """What the gate says of one tool call. Run the call only if it is `allowed`.

    Attributes:
        id: The id that the model gave the call.
        arguments: None if the model did not write a JSON object.
        decision: "allow", "ask" (a person) or "refuse".
        confidence: As from `check`. None for a tool that only reads, or if nothing was measured.
        reason: Why the call is not allowed, if it is not.
        question: What to ask the user to settle the doubt, if an answer could settle it.
        doubts: The arguments that have rivals or come from nowhere, the most doubtful first.
        error: Why the gate could not check the call, if it could not. The decision is then "ask".
        usage: The requests and tokens that this verdict added. A step's calls share samples.
        reply_id: The verdict's name in the gate's `log`, by which it can be labelled later.
    """

    id: str | None
    tool: str
    arguments: dict[str, Any] | None
    decision: Decision
    confidence: float | None = None
    reason: str | None = None
    question: str | None = None
    doubts: tuple[Doubt, ...] = ()
    samples_used: int = 0
    error: str | None = None
    usage: Usage = field(default=Usage())
    reply_id: str | None = None

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        if self.allowed:
            return f"{self.tool} may run."
        return " ".join(filter(None, [f"{self.tool} has not run.", self.reason, self.question]))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types."""
        doubts = [vars(doubt) | {"rivals": list(doubt.rivals)} for doubt in self.doubts]
        return asdict(self) | {"doubts": doubts}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Return the verdict that `to_dict` wrote."""
        doubts = tuple(Doubt(**{**d, "rivals": tuple(d["rivals"])}) for d in stored["doubts"])
        return cls(**{**stored, "doubts": doubts, "usage": Usage(**stored["usage"])})


def unchecked(id: str | None, tool: str, arguments: Any, error: str) -> CallVerdict:
    """Return the verdict on a call that the gate failed to check. Only a person can allow it."""
    reason = f"The call could not be checked: {error.rstrip('.')}."
    return CallVerdict(
        id=id, tool=tool, arguments=arguments, decision="ask", reason=reason, error=error
    )


def recalled(
    stored: Iterable[Mapping[str, Any]], id: str | None, tool: str, arguments: Any
) -> CallVerdict:
    """Return the stored verdict on exactly this call. One that has changed since has none."""
    own = (
        v for v in stored if (v["id"], v["tool"], v["arguments"]) == (id or None, tool, arguments)
    )
    if found := min(own, key=lambda v: _STRICTEST_FIRST.index(v["decision"]), default=None):
        return CallVerdict.from_dict(found)
    return unchecked(id, tool, arguments, "the gate did not see the model make this call")


def doubts_in(
    tool: str, fields: Mapping[str, Mapping[str, Any]], samples: Sequence[Sample]
) -> tuple[Doubt, ...]:
    """Return the doubtful arguments, from `check`'s fields and the samples' calls of the tool."""
    prefix = json_values.path_to(json_values.path_to("", tool), 0)
    made = [by_tool[tool][0] for by_tool in map(calls_by_tool, samples) if tool in by_tool]
    given = [dict(_nodes(arguments, prefix)) for arguments in made]
    most = len(made) / len(samples) if samples else 0  # as all that make the call can agree
    doubts = []
    for path, own in sorted(fields.items(), key=lambda item: item[1]["confidence"] or 0):
        is_unfounded = own.get("source") == "nowhere"
        if not (path.startswith(prefix) and path != prefix):
            continue
        values = [json_values.plain(values.get(path)) for values in given]
        counts = Counter(json.dumps(v, sort_keys=True) for v in values if v != own["value"])
        if is_unfounded or (counts and (own["confidence"] or 0) < most):
            name = path.removeprefix(prefix).removeprefix(".")
            rivals = tuple(json.loads(value) for value, _ in counts.most_common())
            repeated = values.count(own["value"])
            doubts.append(Doubt(name, own["value"], own.get("source"), rivals, repeated))
    return tuple(doubts)


def calls_by_tool(sample: Sample) -> dict[str, list[Any]]:
    return arguments_by_tool(Parsed.of(sample))


def reason_for(doubt: Doubt) -> str:
    said = f"The argument {_name(doubt)} is {_shown(doubt.value)}"
    if is_unfounded := doubt.source == "nowhere":
        said += ", which neither the user nor a tool has stated"
    if doubt.rivals:
        said += f", {'and' if is_unfounded else 'but'} when asked again the model also gave "
        said += _listed(doubt.rivals, "and")
    return f"{said}."


def question_about(doubt: Doubt) -> str:
    """Ask for a made-up value outright, since a "yes" would not make it the user's own words."""
    if doubt.source == "nowhere":
        return f"What should {_name(doubt)} be?"
    return f"Should {_name(doubt)} be {_listed([doubt.value, *doubt.rivals], 'or')}?"


def _name(doubt: Doubt) -> str:
    return shortened(doubt.argument, _QUOTED)


def _shown(value: Any) -> str:
    return (
        "left out" if value is None else shortened(json.dumps(value, ensure_ascii=False), _QUOTED)
    )


def _listed(values: Sequence[Any], conjunction: str) -> str:
    *first, last = map(_shown, values[: _MOST_NAMED + 1])
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def _nodes(value: Any, path: str) -> Iterable[tuple[str, Any]]:
    yield path, value
    for step, item in json_values.children(value).items():
        yield from _nodes(item, json_values.path_to(path, step))
