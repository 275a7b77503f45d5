"""A dry run: the requests that sampling a file would send, with none sent."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from prudent.beliefs.belief import Belief
from prudent.beliefs.usage import Usage, tokens_in_chat
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.settings.files import Budget
from prudent.core.settings.sampling import Sampling
from prudent.formats.batch import part_id
from prudent.formats.output import Layout
from prudent.formats.reading import RowSource
from prudent.formats.records import FailedEarlierError, belief_of, errors_at
from prudent.jobs.protocol import SampleJob
from prudent.models.loading import model_for, requests_at_once
from prudent.models.protocol import compose, draw_for
from prudent.models.remote.model import RemoteModel, tokens_read
from prudent.policy.lengths import sampling_for


def write_plan(job: SampleJob, reader: RowSource, budget: Budget, *, tops_up: bool) -> Usage:
    """Print the requests in the format of OpenAI's Batch API, and return their likely usage."""
    if job.drawing is None or not requests_at_once(job.drawing):
        raise InputError("`dry_run` shows an endpoint's requests, so it needs `base_url`")
    policy, model = job.pipeline.policy, model_for(job.drawing)
    total, rows, covered = Counter[str](), 0, 0
    for record in reader.records():
        with errors_at(reader.file.name, record.place):
            try:
                belief = belief_of(record, reader.settings.columns)
            except FailedEarlierError as failure:
                belief = failure.belief
            if tops_up or not belief.samples:
                sampling = policy.sampling if tops_up else sampling_for(policy, belief, model)
                for read, written in _print_requests(model, job.admit(belief), sampling):
                    total.update(requests=1, prompt_tokens=read, completion_tokens=written)
        rows, covered = rows + 1, covered + _is_within(budget, Usage(**total))  # type: ignore[arg-type]
    sys.stdout.flush()
    usage = Usage(total["requests"], total["prompt_tokens"], total["completion_tokens"], True)
    more = ["a server that limits n takes more requests, each with its prompt"]
    more += [] if policy.sampling.thinks is not None else ["a model that thinks takes more tokens"]
    more += [] if tops_up else ["judges, and longer draws where samples are cut off, are left out"]
    logger.warning(
        f"dry run: {usage.requests:,} requests, about {usage.prompt_tokens:,} prompt tokens and at "
        f"most {usage.completion_tokens:,} completion tokens; {'; '.join(more)}"
    )
    if budget != Budget():
        logger.warning(f"at that rate the budget covers {covered:,} of {rows:,} rows")
    return usage


def _print_requests(model: Any, belief: Belief, sampling: Sampling) -> Iterator[tuple[int, int]]:
    """Print each request, and yield about how many tokens it reads and may write."""
    draw = draw_for(belief, sampling.n)
    if not isinstance(model, RemoteModel):  # a function, which is called once for each sample
        turns = [turn._asdict() for turn in compose(draw.prompt, draw.context, sampling.template)]
        read = tokens_in_chat(turns, draw.tools.get("tools"))
        yield from [(read, sampling.max_tokens)] * draw.count
        return
    prefix = urlsplit(model.origin(sampling).endpoint or "").path
    for part, (route, body) in enumerate(model.plan(draw, sampling), 1):
        request = {"custom_id": part_id(belief.id, part), "method": "POST", "url": prefix + route}
        sys.stdout.buffer.write(Layout("jsonl").render(request | {"body": body}, (), first=False))
        longest = body.get("max_tokens") or body.get("max_completion_tokens") or sampling.max_tokens
        yield tokens_read(body), longest * body.get("n", 1)


def _is_within(budget: Budget, usage: Usage) -> bool:
    amounts = ((usage.requests, budget.request_budget), (usage.total_tokens, budget.token_budget))
    return all(most is None or used <= most for used, most in amounts)
