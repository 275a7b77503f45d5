"""The OpenAI Batch API's output as records, joined with its input where that is given."""

import json
import re
from collections.abc import Iterator
from typing import Any

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.formats.beliefs import belief_to_row
from prudent.formats.completions import samples_of
from prudent.formats.json_rows import json_records
from prudent.formats.opening import File
from prudent.formats.records import Record, failed_row, parse_json


def is_batch_output(file: File) -> bool:
    first = file.opening_text.lstrip().partition("\n")[0]
    outcome = re.search(r'"response"\s*:\s*(\{|null)', first)
    return (
        bool(outcome and re.search(r'"custom_id"\s*:', first)) and '"format_version"' not in first
    )


def batch_records(file: File, requests: File | None) -> Iterator[Record]:
    """In the order of `requests`, with their prompts; without them, in the file's own order."""
    results = ((record, _result(file, record, row)) for record, row in _rows(file))
    if requests is None:
        yield from (record._replace(content=result) for record, result in results)
        return
    # The API caps a batch at 50,000 requests, so its results fit in memory.
    by_id: dict[str, tuple[str, str]] = {}
    for record, result in results:
        if result["id"] not in by_id or "error" not in result:  # a retry may follow a failure
            by_id[result["id"]] = (record.place, json.dumps(result))
    answered, asked = len(by_id), 0
    for asked, (record, request) in enumerate(_rows(requests), 1):
        absent = json.dumps(failed_row(request["custom_id"], "the batch has no result for it"))
        place, result_text = by_id.pop(request["custom_id"], (f"request {record.number}", absent))
        body = request.get("body")
        prompt = body.get("messages", body.get("prompt")) if isinstance(body, dict) else None
        yield Record(asked, place, json.loads(result_text) | {"prompt": prompt})
    if by_id:
        raise file.error(
            f"{len(by_id):,} of its {answered:,} results match none of the {asked:,} requests in "
            f"{requests.name}, such as '{next(iter(by_id))}'"
        )


def _rows(file: File) -> Iterator[tuple[Record, dict[str, Any]]]:
    for record in json_records(file):
        try:
            row = record.content if isinstance(record.content, dict) else parse_json(record.content)
            if not isinstance(row, dict) or not isinstance(row.get("custom_id"), str):
                raise InputError("a row of a batch file needs a custom_id")
        except InputError as error:
            raise InputError(f"{file.name}, {record.place}: {error}") from error
        yield record, row


def _result(file: File, record: Record, row: dict[str, Any]) -> dict[str, Any]:
    response = row.get("response")
    body = response.get("body") if isinstance(response, dict) else None
    if failure := row.get("error") or (body.get("error") if isinstance(body, dict) else None):
        cause = failure.get("message", failure) if isinstance(failure, dict) else failure
        return failed_row(row["custom_id"], f"the batch request failed: {cause}")
    try:
        return belief_to_row(Belief(None, samples_of(body), id=row["custom_id"]))
    except InputError as error:
        raise InputError(f"{file.name}, {record.place}: {error}") from error
