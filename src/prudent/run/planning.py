"""A dry run: the requests that sampling a file would send, with none sent."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from prudent.core.errors import InputError
from prudent.formats.reading import Reader
from prudent.formats.records import FailedEarlierError, belief_of
from prudent.models.base import Draw, require_prompt
from prudent.models.remote.model import RemoteModel
from prudent.run.jobs import SampleJob

_BYTES_A_TOKEN = 4  # the usual rule of thumb; only the server knows its tokenizer


def planned_requests(job: SampleJob, reader: Reader, *, tops_up: bool) -> Iterator[dict[str, Any]]:
    """Each in the input format of OpenAI's Batch API."""
    if job.model.base_url is None:
        raise InputError("--dry-run shows an endpoint's requests, so it needs --base-url")
    model = RemoteModel(job.model)
    prefix = urlsplit(job.model.base_url).path.rstrip("/").removesuffix("/chat/completions")
    for record in reader.records():
        try:
            try:
                belief = belief_of(record, reader.settings.columns)
            except FailedEarlierError as failure:
                belief = failure.belief
            if belief.samples and not tops_up:
                continue
            have = len(job.admit(belief).samples)
            draw = Draw(require_prompt(belief), belief.context, have, job.sampling.n - have)
            for part, (route, body) in enumerate(model.plan(draw, job.sampling)):
                name = f"{belief.id}#{part + 1}" if part else str(belief.id)
                yield {"custom_id": name, "method": "POST", "url": prefix + route, "body": body}
        except InputError as error:
            raise InputError(reader.locate(record, error)) from error


def token_estimate(body: dict[str, Any]) -> tuple[int, int]:
    """About how many tokens a request reads, and the most that it can write."""
    texts = (
        [turn["content"] for turn in body["messages"]] if "messages" in body else [body["prompt"]]
    )
    size = sum(len(text.encode("utf-8", "replace")) for text in texts)
    longest = body.get("max_tokens") or body["max_completion_tokens"]
    return -(-size // _BYTES_A_TOKEN), longest * body.get("n", 1)
