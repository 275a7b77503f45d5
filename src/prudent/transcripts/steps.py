"""Reading an agent's chat into its tool calls, each with its result."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from prudent.beliefs.messages import CARRIED, FullMessage, Message, messages_in
from prudent.core.errors import InputError
from prudent.text import analyse, json_values
from prudent.text.tables import any_of, table

Outcome: TypeAlias = Literal["done", "empty", "failed", "unanswered"]

_RESULT_ROLES = ("tool", "function")
_ROLES = ("system", "developer", "user", "assistant", *_RESULT_ROLES)
_FIELDS = {"role", "content", "name", "tool_calls", "function_call", "tool_call_id", "refusal"}
_ERROR_OPENING = re.compile(r"\W*(?:[\w.]*(?:error|exception)\b\W*?[:(>]|traceback\b)", re.I)
_FIRST_SENTENCE = re.compile(r"[^\n]*?(?:[.!。](?:\s|$)|\n|$)")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_STATUS = 120  # characters; a longer first sentence is content, not a status


class Step(NamedTuple):
    """One tool call.

    Attributes:
        turn: The place of the turn that made the call.
        arguments: The arguments by name, or None if the model did not write a JSON object.
        result_turn: The place of the turn that holds the result, or None if there is none.
        outcome: Whether the tool did its work, found nothing, reported an error or never answered.
    """

    turn: int
    id: str | None
    tool: str
    arguments: dict[str, Any] | None
    result_turn: int | None = None
    outcome: Outcome = "unanswered"


class Transcript(NamedTuple):
    """The turns of a chat in OpenAI's format, and the tool calls in them."""

    turns: tuple[Message, ...]
    steps: tuple[Step, ...]


def read_transcript(messages: object) -> Transcript:
    """Read a chat in any client's format. Raise `InputError` if it is malformed."""
    if isinstance(messages, list | tuple):
        messages = [*map(_without_notes, messages)]
    turns = messages_in("messages", messages)
    steps: list[Step] = []
    waiting: list[int] = []
    for place, turn in enumerate(turns):
        if turn.role not in _ROLES:
            raise InputError(f"messages[{place}] has the unknown role {turn.role[:60]!r}")
        fields = turn._asdict() if isinstance(turn, FullMessage) else {}
        for call in fields.get("tool_calls", ()):
            name, written = call["function"]["name"], call["function"]["arguments"]
            waiting.append(len(steps))
            steps.append(Step(place, call.get("id"), name, parse_arguments(written)))
        if turn.role in _RESULT_ROLES:
            wanted = fields.get("tool_call_id")
            fitting = [n for n in waiting if wanted is None or steps[n].id in (wanted, None)]
            if not fitting:
                raise InputError(f"messages[{place}] is the result of a call that was not made")
            # Some models use an id again in every turn, so the latest turn's call is meant.
            answered = min(fitting, key=lambda n: -steps[n].turn)
            waiting.remove(answered)
            outcome = "failed" if fields.get("is_error") else outcome_of(turn.content)
            steps[answered] = steps[answered]._replace(result_turn=place, outcome=outcome)
    return Transcript(turns, tuple(steps))


def parse_arguments(written: str) -> dict[str, Any] | None:
    """Return the arguments of a call, or None if they are not a JSON object."""
    try:
        arguments = json_values.plain(json_values.load(written.strip() or "{}"))
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def json_in(result: str) -> Any:
    """Return the object or list that a text consists of, or None if the text is anything else."""
    try:
        return json.loads(result) if result.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def outcome_of(result: str) -> Outcome:
    """Return whether a tool's result reports an error, holds nothing, or is an ordinary one."""
    if (value := json_in(result)) is not None:
        return "failed" if _reports_error(value) else "done" if value else "empty"
    if _ERROR_OPENING.match(result[:_LONGEST_STATUS]):
        return "failed"
    status = next(_FIRST_SENTENCE.finditer(result.strip()[: 2 * _LONGEST_STATUS]))[0]
    if len(status) > _LONGEST_STATUS or status.startswith(("{", "[", "- ")):
        return "done"
    status = status.partition(": ")[0]  # what follows a colon is usually data
    if status.strip(" <>\n") == "None":  # what a Python function with no result returns
        return "done"
    status = _harmless_lack().sub("", status)
    negations = analyse(status).negations
    if negations and negations[0][0] == 0:  # as in "No orders were found."
        return "empty"
    return "failed" if negations or word_pattern("failing").search(status) else "done"


@lru_cache(maxsize=1024)
def seems_to_change(tool: str) -> bool:
    """Guess from the first verb in a tool's name whether it changes something. Unknown tools do."""
    for word in _NAME_PARTS.findall(tool):
        if word_pattern("changing_verbs").fullmatch(word):
            return True
        if word_pattern("reading_verbs").fullmatch(word):
            return False
    return True


@cache
def word_pattern(word_class: str) -> re.Pattern[str]:
    """Return the pattern of any word in one of the text layer's classes."""
    return re.compile(any_of(table("word_classes")[word_class]), re.I)


@cache
def _harmless_lack() -> re.Pattern[str]:
    """Return the pattern of phrases such as "0 failed", "no errors" and "at no cost"."""
    without, joining, failing = (word_pattern(n).pattern for n in ("without", "with", "failing"))
    lacking = rf"(?:{without}|(?:{joining}) no|\b0) \w+"
    return re.compile(rf"{lacking}|\bno (?:{failing}|errors|failures)", re.I)


def _without_notes(turn: object) -> object:
    """Return a logged turn without its times, costs and the like, and with its result as text."""
    if not isinstance(turn, Mapping) or "role" not in turn:
        return turn
    kept = {name: value for name, value in turn.items() if name in _FIELDS or name in CARRIED}
    if turn["role"] in _RESULT_ROLES:
        content = turn.get("content")
        are_parts = isinstance(content, list) and content and all(map(_is_part, content))
        if not (isinstance(content, str) or are_parts):
            kept["content"] = json.dumps(content, ensure_ascii=False, default=str)
        if turn.get("status") == "error" or turn.get("error"):
            kept["is_error"] = True
    return kept


def _is_part(item: object) -> bool:
    return isinstance(item, Mapping) and str(item.get("type")).endswith(("text", "image", "_url"))


def _reports_error(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    flags = [value.get(key) for key in ("ok", "success")]
    is_flagged = any(flag is False for flag in flags) or value.get("status") == "error"
    return is_flagged or any(value.get(key) for key in ("error", "errors", "is_error", "isError"))
