"""The results of OpenAI's and Anthropic's batch APIs, joined with their requests."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from prudent.beliefs import completions
from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import samples_of
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.formats.beliefs import belief_to_row
from prudent.formats.json_rows import objects_in
from prudent.formats.opening import File
from prudent.formats.records import Record, errors_at

_TEXT_ONLY = "of a batch's requests only the text is kept, and no images, files, tools or calls"

_PART = re.compile(r"(.*)#([1-9]\d{0,5})", re.DOTALL)
_FULL_PART = 128  # the most choices that OpenAI gives a request
_NOT_ASKED = ("n", "seed", "user", "metadata", "safety_identifier", "prompt_cache_key")


class Outcome(NamedTuple):
    """The result of one request. With a `failure`, the samples are the choices that succeeded."""

    samples: tuple[Sample, ...] = ()
    failure: str | None = None


class _Request(NamedTuple):
    """One line of a batch's input."""

    place: str
    prompt: Any = None
    asks: bytes | None = None  # equal where two requests draw from one belief; None if unknown
    is_single: bool = False


def is_batch_result(row: Mapping[str, Any]) -> bool:
    if "custom_id" not in row or {"format_version", "samples"} & row.keys():
        return False
    response, result = row.get("response"), row.get("result")
    is_anthropics = isinstance(result, dict) and "type" in result
    return is_anthropics or isinstance(response, dict) or (response is None and "error" in row)


def part_id(identity: object, part: int) -> str:
    """Return the custom_id of a row's request, where `part` counts from 1.

    The first is the row's own id, unless that looks like a later part of another row.
    """
    return f"{identity}#{part}" if part > 1 or _PART.fullmatch(str(identity)) else str(identity)


def batch_records(file: File, source: File | None) -> Iterator[Record]:
    """Yield a record for each prompt, in the order of the requests in `source` if given.

    The APIs cap a batch's size, so its results fit in memory.
    """
    places, outcomes = _results(file)
    requests = {name: _Request(place) for name, place in places.items()}
    if source is not None:
        requests = _requests(source)
        if unasked := [name for name in outcomes if name not in requests]:
            raise file.error(
                f"{len(unasked):,} of its {len(outcomes):,} results match none of the "
                f"{len(requests):,} requests in {source.name}, such as '{unasked[0]}'"
            )
    elif len(outcomes) > 1 and all(len(outcome.samples) < 2 for outcome in outcomes.values()):
        warn_once(
            "each result has one sample; with the requests as --source, equal ones are pooled"
        )
    parts = _parts(requests, outcomes)
    for number, (identity, names) in enumerate(_pooled(parts, requests).items(), 1):
        own = {name: outcomes.get(name, _ABSENT) for name in names}
        row = _row(identity, own, is_pool=names != parts[identity])
        request = requests[next(name for name in names if name in requests)]
        place = next((places[name] for name in names if name in places), request.place)
        yield Record(number, place, row | {"prompt": request.prompt})


def prompt_of(body: Mapping[str, Any]) -> Any:
    turns = completions.messages_of(body) if "input" in body else body.get("messages")
    if not isinstance(turns, list):
        return body.get("prompt")
    if body.get("tools") or any(_object(turn).get("tool_calls") for turn in turns):
        warn_once(_TEXT_ONLY)
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    return [
        {"role": turn.get("role"), "content": _text(turn.get("content"))}
        for turn in map(_object, (*system, *turns))
    ]


_ABSENT = Outcome(failure="the batch has no result for it")


def _outcome_of(row: Mapping[str, Any]) -> Outcome:
    if isinstance(result := row.get("result"), dict):
        if result.get("type") != "succeeded":
            return _failed(result.get("error") or result.get("type"))
        message = _object(result.get("message"))
        read = {name: message.get(name) for name in ("content", "stop_reason")}
        return Outcome(Belief(None, [read if message else result.get("message")]).samples)  # type: ignore[list-item]
    response = _object(row.get("response"))
    body = response.get("body")
    if failure := row.get("error") or _object(body).get("error"):
        return _failed(failure)
    if (status := response.get("status_code", 200)) not in (200, "200"):
        return _failed(_object(body).get("message") or f"status {status}")
    if isinstance(body, dict) and "output" in body:
        if body.get("status", "completed") not in ("completed", "incomplete"):
            return _failed(f"its status is {body['status']}")
        body = completions.completion_of(body)
    choices = _object(body).get("choices")
    if isinstance(choices, list) and (broken := [*filter(_is_broken, choices)]):
        whole = [choice for choice in choices if not _is_broken(choice)]
        samples = samples_of(_object(body) | {"choices": whole}) if whole else []
        return _failed(broken[0].get("error") or "it broke off")._replace(samples=tuple(samples))
    return Outcome(tuple(samples_of(body)))


def _body_of(request: Mapping[str, Any]) -> dict[str, Any]:
    return _object(request.get("body", request.get("params")))


def _text(content: Any) -> Any:
    if not isinstance(content, list):
        return content or ""
    texts = [text for part in content if isinstance(text := _object(part).get("text"), str)]
    if len(texts) < len(content):
        warn_once(_TEXT_ONLY)
    return "\n".join(texts)


def _is_broken(choice: Any) -> bool:
    """Return whether a choice failed, which OpenRouter reports under the status 200."""
    fields = _object(choice)
    return bool(fields.get("error")) or fields.get("finish_reason") in ("error", "abort")


def _failed(failure: Any) -> Outcome:
    while isinstance(failure, dict) and (inner := failure.get("message") or failure.get("error")):
        failure = inner
    return Outcome(failure=f"the batch request failed: {failure}")


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _row(identity: str, outcomes: Mapping[str, Outcome], *, is_pool: bool) -> dict[str, Any]:
    """Join a row's results. A pool may lack some of them, but a row in parts needs all."""
    samples = [sample for outcome in outcomes.values() for sample in outcome.samples]
    failures = {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure}
    extra: dict[str, Any] = {"custom_ids": list(outcomes)} if is_pool else {}
    if failures and samples and is_pool:
        warn_once("some pools lack the samples of requests that failed; see their failed_requests")
        extra["failed_requests"], failures = failures, {}
    row = belief_to_row(Belief(None, samples, id=identity, extra=extra))
    for name, failure in failures.items():
        return row | {"error": f"incomplete: of '{name}', {failure}" if samples else failure}
    return row


def _parts(
    requests: Mapping[str, _Request], outcomes: Mapping[str, Outcome]
) -> dict[str, list[str]]:
    """Return each row's custom_ids in order, which undoes `part_id`."""
    rows: dict[str, dict[int, str]] = {}
    for name, request in requests.items():
        identity, part = name, 1
        if (found := _PART.fullmatch(name)) and part_id(found[1], int(found[2])) == name:
            first = part_id(found[1], 1)
            if first == name or (
                first in requests
                and requests[first].asks == request.asks
                and (request.asks or _may_have_more_parts(outcomes[first]))
            ):
                identity, part = found[1], int(found[2])
        if part in rows.get(identity, ()):  # "a#2" beside "a#2#1", so we wrote neither
            identity, part = f"{name} ({request.place})", 1
        rows.setdefault(identity, {})[part] = name
    return {
        identity: [
            parts.get(part, part_id(identity, part))
            for part in sorted({*parts, *range(1, len(parts) + 1)})
        ]
        for identity, parts in rows.items()
    }


def _may_have_more_parts(first: Outcome) -> bool:
    return bool(first.failure) or len(first.samples) >= _FULL_PART


def _pooled(
    rows: Mapping[str, list[str]], requests: Mapping[str, _Request]
) -> dict[str, list[str]]:
    """Join equal requests under the first one's id, as people repeat one if `n` is missing."""
    pools: dict[str, list[str]] = {}
    first_to_ask: dict[bytes | None, str] = {}
    for identity, names in rows.items():
        if len(names) == 1 and (request := requests[names[0]]).is_single:
            identity = first_to_ask.setdefault(request.asks, identity)
        pools.setdefault(identity, []).extend(names)
    if len(pools) < len(rows):
        warn_once(f"equal requests are pooled, so {len(requests):,} make {len(pools):,} rows")
    return pools


def _results(file: File) -> tuple[dict[str, str], dict[str, Outcome]]:
    places: dict[str, str] = {}
    outcomes: dict[str, Outcome] = {}
    for record, row in objects_in(file):
        with errors_at(file.name, record.place):
            name, outcome = _custom_id(row), _outcome_of(row)
        if name in outcomes and not (outcomes[name].failure or outcome.failure):
            warn_once(f"{file.name} has several results for a custom_id; the last is read")
        if name not in outcomes or not outcome.failure:  # a retry may follow a failure
            places[name], outcomes[name] = record.place, outcome
    return places, outcomes


def _requests(file: File) -> dict[str, _Request]:
    requests: dict[str, _Request] = {}
    for record, row in objects_in(file):
        body = _body_of(row)
        with errors_at(file.name, record.place):
            if (name := _custom_id(row)) in requests:
                raise InputError(f"an earlier request has the custom_id '{name}' too")
            if (prompt := prompt_of(body)) is None:
                raise InputError("a request needs a body or params, with messages or an input")
        asked = json.dumps({k: v for k, v in body.items() if k not in _NOT_ASKED}, sort_keys=True)
        digest = hashlib.sha256(asked.encode()).digest()
        is_single = body.get("n") in (None, 1)
        requests[name] = _Request(f"request {record.number}", prompt, digest, is_single)
    return requests


def _custom_id(row: Mapping[str, Any]) -> str:
    if type(name := row.get("custom_id")) not in (str, int):
        raise InputError("a row of a batch file needs a custom_id")
    return str(name)
