"""The kinds of conversation that a certificate was made on, and whether a new one is of them."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from prudent.core.belief import Belief
from prudent.core.chats import media_in
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.split import digest
from prudent.core.tools import tools_among
from prudent.formats.fields import stored
from prudent.guarantees.calibration import Calibration
from prudent.guarantees.sets import EACH_CLASS
from prudent.parsing.reading import Reading

Traits = Mapping[str, list[str]]

SYSTEM, TURNS, CONTEXT, TOOLS, PARSED, REPLIES = (
    "system message", "turns", "context", "tools", "parsed", "replying model"
)  # fmt: skip
_OF_CLAIMS = {
    "claims": "on {}, and these are {}",
    "evidence": "on claims that were held to {}, and these to {}",
    "response": "on responses that {}, and this is one that {}",
}
_NONE, _ANY = "none", "any"
_MEDIA = "picture or file"
_MOST_NEW = 0.1  # the share of questions whose value no other has, beyond which none is compared
_FEWEST_NEW = 5


def asked_traits(belief: Belief) -> dict[str, list[str]]:
    """Those that are known before any sample is drawn. Texts are kept as digests."""
    turns = belief.prompt if isinstance(belief.prompt, tuple) else ()
    system = [
        " ".join(turn.content.split()) for turn in turns if turn.role in ("system", "developer")
    ]
    offered = tools_among(belief.extra)
    tools = offered.get("tools") or belief.extra.get("tools")
    if offered.get("tool_choice", "auto") != "auto":
        tools = [tools, offered["tool_choice"]]
    return {
        SYSTEM: [digest(*system) if system else _NONE],
        TURNS: [str(len(turns) - len(system) if turns else 1)],
        CONTEXT: [_ANY if belief.context else _NONE],
        _MEDIA: [_ANY if any(map(media_in, turns)) else _NONE],
        TOOLS: [digest(json.dumps(tools, sort_keys=True, default=str)) if tools else _NONE],
    }


def traits_of(reading: Reading) -> dict[str, list[str]]:
    named = {sample.extra.get("model") for sample in reading.belief.samples}
    return asked_traits(reading.belief) | {
        PARSED: [reading.parsed],
        REPLIES: sorted(name for name in named if isinstance(name, str)),
    }


def binding_for(questions: Iterable[tuple[str, Traits]]) -> dict[str, list[str]]:
    """Each trait's values, given each row's question and traits."""
    found = {
        (q, name, v) for q, traits in questions for name, values in traits.items() for v in values
    }
    counts: dict[str, Counter[str]] = {}
    for _, name, value in sorted(found):
        counts.setdefault(name, Counter())[value] += 1
    for name in {SYSTEM, TOOLS} & counts.keys():
        own = counts[name]
        new = sum(count == 1 for count in own.values())
        if new >= _FEWEST_NEW and new > _MOST_NEW * (own.total() - own[_NONE]):
            warn_once(f"rows differ in their {name}, so the certificate is for any like theirs")
            counts[name] = Counter(_NONE if value == _NONE else _ANY for value in own)
    return {name: sorted(own) for name, own in sorted(counts.items())}


def why_unbound(binding: Traits, traits: Traits) -> str | None:
    """A trait that either side does not know is not compared."""
    for name, values in traits.items():
        known = binding.get(name, [_NONE] if name == _MEDIA else values)  # older ones had none
        for value in values:
            if value not in known and (why := _outside(name, value, known)):
                return f"the policy was calibrated {why}"
    return None


def why_ungrouped(calibration: Calibration, belief: Belief) -> str | None:
    by, sets = calibration.by, calibration.sets
    if by is None or (sets and by == EACH_CLASS):
        return None
    if (group := group_in(belief, by)) is None:
        return f"the policy has a promise for each {by}, and this question names none"
    is_known = group in calibration.groups
    return None if is_known else f"the policy was not calibrated on the {by} {group[:60]!r}"


def group_in(belief: Belief, field: str) -> str | None:
    """As text that is the same from a table and from JSON. None if there is no plain value."""
    with suppress(InputError):
        value = stored(belief, field)
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if isinstance(value, str | int | float):
            return (json.dumps(value) if isinstance(value, bool) else str(value).strip()) or None
    return None


def _outside(name: str, value: str, known: list[str]) -> str | None:
    if name == TURNS:
        counts = sorted(int(count) for count in known if count.isdecimal()) or [1]
        span = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        is_within = counts[0] <= int(value) <= counts[-1]
        return None if is_within else f"on conversations of {span} turns, and this has {value}"
    if name == PARSED:
        return f"on answers parsed as {' or '.join(known)}, and this one is {value}"
    if name in _OF_CLAIMS:
        return _OF_CLAIMS[name].format(" or ".join(known), value)
    if name == REPLIES:
        return f"on replies from {' or '.join(map(repr, known))}, and this one is from {value!r}"
    if value == _NONE:
        return f"with {'a ' * (name != TOOLS)}{name}, and this question has none"
    if _ANY in known:
        return None
    if known == [_NONE]:
        return f"with no {name}"
    return f"with {'other' if name == TOOLS else 'another'} {name}"


def may_have_sources(binding: Mapping[str, Sequence[str]]) -> bool:
    """Return whether the rows that it covers may have a context, or turns with tools' results."""
    return _ANY in binding.get(CONTEXT, ()) or [*binding.get(TURNS, "1")] != ["1"]
