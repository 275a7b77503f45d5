"""The signs of trouble in a finished run, counted for each of its steps."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from prudent.core.errors import InputError
from prudent.core.stats import digest
from prudent.text import analyse
from prudent.text.normalise import shortened
from prudent.text.words import CONTENT, rarity, stem
from prudent.transcripts.origins import Origin, origins_of, words_of
from prudent.transcripts.steps import Step, Transcript, json_in, seems_to_change

SIGNALS = (
    *("calls", "changes", "repeats", "lasting_failures", "fruitless_end"),
    *("invented_identifiers", "invented_values", "invented_lookups"),
    *("no_calls", "no_changes", "question_back", "reply_length", "request_ignored"),
)
"""The name of each signal. A higher value of any of them makes success less likely."""

_IDENTIFIERS = ("code", "email", "link", "phone")
_PLACE_IN_LIST = re.compile(r"\[\d+\]")
_THINKING = re.compile(r"\A\s*<(think|thinking)>.*?</\1>", re.S)
_USUAL_REPLY = 300  # characters
_MOST_WORDS_COMPARED = 5  # two runs seldom write a longer text of their own in the same words
_MOST_REQUEST_WORDS = 200
_MOSTLY = 0.5


class CheckedStep(NamedTuple):
    """A tool call, or with no `tool` the way that the run ended, and its signs of trouble.

    Attributes:
        change: If the call changed something, a digest that equal changes share.
        doubts: The signals that a person should know of, in words.
    """

    turn: int
    id: str | None
    tool: str | None
    change: str | None
    signals: dict[str, float]
    doubts: list[str]


def check_steps(transcript: Transcript, writes: Collection[str] | None) -> list[CheckedStep]:
    """Return a run's tool calls in order, and then its ending.

    `writes` holds the ids of the calls that would change something. Without it, names decide.
    """
    turns, steps = transcript
    if not turns:
        raise InputError("there are no messages")
    if unknown := sorted({*(writes or ())} - {step.id for step in steps}):
        raise InputError(f"write_calls names {unknown[0][:60]!r}, which is the id of no call")
    last_call = {step.tool: place for place, step in enumerate(steps)}
    made: set[str] = set()
    checked = []
    for place, step in enumerate(steps):
        is_write = seems_to_change(step.tool) if writes is None else step.id in writes
        has_worked = _has_worked(step, transcript, is_write)
        is_change = is_write and has_worked
        origins = origins_of(step.arguments or {}, transcript, before=step.turn)
        doubts = dict(_doubts_on_arguments(origins, is_change=is_change))
        if (call := json.dumps([step.tool, step.arguments], sort_keys=True)) in made:
            doubts["repeats"] = "it repeats an earlier call"
        made.add(call)
        if place == last_call[step.tool] and not has_worked:
            doubts["lasting_failures"] = _failure(step, transcript)
        elif place == len(steps) - 1 and step.outcome == "empty" and not is_write:
            doubts["fruitless_end"] = "it is the last call, and it found nothing"
        signals = dict.fromkeys(["calls", *["changes"] * is_change, *doubts], 1.0)
        change = _digest_of_change(step, origins) if is_change else None
        checked.append(
            CheckedStep(step.turn, step.id, step.tool, change, signals, [*doubts.values()])
        )
    return [*checked, _ending(transcript, has_changes=any(step.change for step in checked))]


def total_signals(steps: Sequence[CheckedStep]) -> dict[str, float]:
    """Return the sum of each signal over these steps."""
    totals = Counter[str]()
    for step in steps:
        totals.update(step.signals)
    return {name: float(totals[name]) for name in SIGNALS}


def _has_worked(step: Step, transcript: Transcript, is_write: bool) -> bool:
    if step.arguments is None or step.result_turn is None or step.outcome == "failed":
        return False
    # A write may return an empty object, but not a sentence such as "No such order."
    is_sentence = json_in(transcript.turns[step.result_turn].content) is None
    return not (is_write and step.outcome == "empty" and is_sentence)


def _failure(step: Step, transcript: Transcript) -> str:
    if step.arguments is None:
        return "its arguments are not a JSON object"
    if step.result_turn is None:
        return "it has no result"
    said = shortened(transcript.turns[step.result_turn].content, 100)
    return f"it failed, and no later call of the tool worked: {said}"


def _doubts_on_arguments(origins: Sequence[Origin], is_change: bool) -> Iterator[tuple[str, str]]:
    """Yield a signal and its words for arguments from nowhere. A search may guess at a date."""
    found: dict[str, list[str]] = {}
    for origin in origins:
        if origin.source != "nowhere":
            continue
        part = origin.detail or str(origin.value)
        values = analyse(part).values
        is_name = isinstance(origin.value, str) and all(v.kind in _IDENTIFIERS for v in values)
        is_identifier = is_name or origin.is_numeric_id
        if is_change or is_identifier:
            of_change = "invented_identifiers" if is_identifier else "invented_values"
            named = found.setdefault(of_change if is_change else "invented_lookups", [])
            named.append(f"{origin.path} ({shortened(part, 60)})")
    for signal, named in found.items():
        yield signal, f"nothing before the call gives its {', '.join(named[:5])}"


def _digest_of_change(step: Step, origins: Sequence[Origin]) -> str:
    """Return a digest that ignores case, the order of lists and the wording of composed texts."""
    kept = (o for o in origins if o.value is not None and not _is_composed(o))
    leaves = (f"{_PLACE_IN_LIST.sub('', o.path)}={_comparable(o.value)}" for o in kept)
    return digest(step.tool, *sorted(leaves))


def _is_composed(origin: Origin) -> bool:
    is_long = len(words_of(str(origin.value)).split()) > _MOST_WORDS_COMPARED
    return is_long and " " in str(origin.value) and origin.source == "own"


def _comparable(value: Any) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return " ".join(str(whole).casefold().split())


def _ending(transcript: Transcript, has_changes: bool) -> CheckedStep:
    turns, steps = transcript
    own = [place for place, turn in enumerate(turns) if turn.role == "assistant"]
    place = own[-1] if own else len(turns) - 1
    is_reply = own and (not steps or steps[-1].turn < place)
    reply = _THINKING.sub("", turns[place].content) if is_reply else ""
    requests = [turn.content for turn in turns if turn.role == "user"]
    doubts = {} if steps else {"no_calls": "the run called no tool"}
    # In a dialogue, the user has had the chance to answer, and to accept a refusal.
    if len(requests) <= 1 and not has_changes:
        doubts["no_changes"] = "the run changed nothing"
    if len(requests) <= 1 and any(mark in reply for mark in "?？؟"):
        doubts["question_back"] = "the run ends with a question that nobody answered"
    signals = dict.fromkeys(doubts, 1.0) | {"reply_length": len(reply) / _USUAL_REPLY}
    signals["request_ignored"] = _share_ignored(requests[0] if requests else "", transcript)
    if signals["request_ignored"] > _MOSTLY:
        doubts["request_ignored"] = "most words of the request come up nowhere in the run"
    return CheckedStep(place, None, None, None, signals, [*doubts.values()])


def _share_ignored(request: str, transcript: Transcript) -> float:
    """Return the share of the request's content words that no call, result or reply takes up."""
    language = analyse(request).language or "en"
    words = [*dict.fromkeys(words_of(request).split())][:_MOST_REQUEST_WORDS]
    stems = {word: stem(word, language) for word in words if rarity(word, language) > CONTENT}
    # A stem may end in another letter than its word, as "repli" does.
    roots = {root if word.startswith(root) else root[:-1] for word, root in stems.items()}
    texts = [turn.content for turn in transcript.turns if turn.role in ("assistant", "tool")]
    texts += [json.dumps([s.tool, s.arguments], ensure_ascii=False) for s in transcript.steps]
    said = words_of(" ".join(texts))
    return sum(f" {root}" not in said for root in roots) / max(len(roots), 1)
