"""JSON and tool calls, on which the samples vote field by field."""

import json
from typing import TYPE_CHECKING, Any

from prudent.compare.meaning.base import AnswerPair, Answers
from prudent.parsing.reading import Reading
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit

if TYPE_CHECKING:
    from prudent.parsing.field_vote import Vote


def vote_on(
    policy: Policy, reading: Reading, tools: Toolkit, response: str | None = None
) -> "Vote | None":
    """On the response, if there is one. None if the answers have no fields, or there are none."""
    if not reading.has_fields:
        return None
    from prudent.parsing.field_vote import vote
    from prudent.parsing.json_answers import UNORDERED
    from prudent.parsing.respelling import Respelling
    from prudent.parsing.surroundings import request_in

    return vote(
        reading.samples,
        schema=_schema(policy, reading),
        response=None if response is None else reading.of(response),
        group=lambda texts: tools.meaning.group([Answers("", texts)])[0],
        ordered=reading.samples[0].kind != UNORDERED,
        respell=Respelling(request_in(reading.belief.prompt), _clash),
    )


def _clash(one: str, other: str) -> bool:
    from prudent.compare.meaning.guard import pair_clashes

    return pair_clashes(AnswerPair("", one, other))


def calls_in(reading: Reading, response: str) -> tuple[dict[str, Any], ...] | None:
    """In OpenAI's shape."""
    if (parsed := reading.of(response)).kind != "tool-calls":
        return None
    from prudent.parsing.tool_calls import openai_calls

    return tuple(openai_calls(parsed))


def _schema(policy: Policy, reading: Reading) -> Any:
    origin = reading.belief.origin
    wanted = policy.sampling.response_format or (origin and origin.sampling.response_format)
    found = json.loads(wanted or "null")
    for key in ("json_schema", "schema"):
        found = found.get(key) if isinstance(found, dict) else None
    return found
