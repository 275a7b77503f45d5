"""An OpenAI-compatible endpoint as a `LanguageModel`."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs import completions
from prudent.beliefs.belief import Belief, Origin, Sample
from prudent.beliefs.messages import CARRIED, require_no_provider_tool
from prudent.beliefs.usage import spend, stated_tokens, tokens_in_chat, tokens_in_text
from prudent.core.errors import InputError, RowError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.core.threads import threaded
from prudent.models.protocol import (
    LEAST_MASS,
    Draw,
    ShortDrawError,
    UnsupportedError,
    are_identical,
    compose,
    is_fixed,
)
from prudent.models.remote.dialect import Dialect, extra_fields, without_carried_fields
from prudent.models.remote.transport import RefusedError, Transport, is_undecodable

_SHORTENED = "Ollama seems to have cut the prompt to its context; raise OLLAMA_CONTEXT_LENGTH"
_SMALLEST_CONTEXT = 2048


class RemoteModel:
    """A model at an endpoint. Threads may share it, with `concurrency` requests in flight."""

    def __init__(
        self,
        options: ModelSpec,
        transport: Transport | None = None,
        dialects: dict[object, Dialect] | None = None,
    ) -> None:
        self._options = options
        self.concurrency = options.concurrency
        self._transport = transport or Transport(options)
        self._dialects = {} if dialects is None else dialects
        self._in_flight: AbstractContextManager[Any] = threading.Semaphore(options.concurrency)
        self._usage: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteModel, (self._options, self._transport)

    def __repr__(self) -> str:
        return f"<remote model {self._options.name} at {self._transport.url}>"

    @property
    def usage(self) -> Counter[str]:
        """The totals of requests, prompt_tokens, completion_tokens and uncounted_requests."""
        with self._lock:
            return self._usage.copy()

    def origin(self, sampling: Sampling) -> Origin:
        caveats = self._dialect(sampling).caveats(sampling)
        return Origin(self._options.name, sampling, endpoint=self._transport.url, caveats=caveats)

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        self._require_supported(sampling)
        threads = min(len(draws), self.concurrency) or 1
        results = list(threaded(partial(self._draw, sampling), draws, threads, ahead=16))
        drawn = [samples for samples, _ in results]
        for draw, samples in zip(draws, drawn, strict=True) if sampling.is_random else ():
            self._dialect(sampling).variation.observe(draw.question, samples)
        caveats = [_caveat_of(sample) for samples in drawn for sample in samples]
        for caveat in filter(None, dict.fromkeys([*self.origin(sampling).caveats, *caveats])):
            warn_once(caveat)
        if failure := next((failure for _, failure in results if failure), None):
            raise ShortDrawError(str(failure), drawn, getattr(failure, "status", None))
        return drawn

    def why_not_random(self, belief: Belief, sampling: Sampling) -> str | None:
        """Return why the agreement of these samples shows nothing, or None if it counts."""
        if is_fixed(extra_fields(sampling)):
            return "`extra_body` makes the model greedy or gives every sample one seed"
        dialect = self._dialect(sampling)
        dialect.variation.observe((belief.prompt, belief.context), belief.samples)  # also top-ups
        if not are_identical(belief.samples):
            return None
        if dialect.shares_seed and not sampling.chat:
            return "every sample is the same, and SGLang's /completions may ignore the seed"
        evidence = dialect.variation.why_fixed(belief)
        return evidence and f"the server {evidence}, so it seems to be greedy or cached"

    def weigh_options(
        self, prompts: Sequence[str], options: Sequence[str], sampling: Sampling | None = None
    ) -> NDArray[np.float64]:
        """Return the chance that each prompt's reply begins with each option: [prompts, options].

        Only the tokens that the server lists count, and a row is NaN where it lists none. A model
        that opens with a thought is asked not to, unless `sampling` says how it is to think.
        """
        usual = (sampling or Sampling()).replace(n=1, max_tokens=1, thinking_tokens=0)

        def weigh(prompt: str) -> list[float]:
            dialect, chances = self._dialect(usual), [math.nan] * len(options)
            if not dialect.thinks:
                chances = self._chances(prompt, options, usual)
            if usual.thinks is None and dialect.thinks and not sum(chances) >= LEAST_MASS:
                with suppress(UnsupportedError, RefusedError):
                    chances = self._chances(prompt, options, usual.replace(thinking=False))
            return chances

        threads = min(len(prompts), self.concurrency) or 1
        return np.array(list(threaded(weigh, prompts, threads, ahead=16)))

    def plan(self, draw: Draw, sampling: Sampling) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the routes and bodies that `draw` would send if the server accepted each."""
        self._require_supported(sampling)
        chat = compose(draw.prompt, draw.context, sampling.template)
        done = 0
        while done < draw.count:
            route, body = self._dialect(sampling).request(
                chat, sampling, draw.start + done, draw.count - done, tools=draw.tools
            )
            yield route, body
            done += body.get("n", 1)

    def _require_supported(self, sampling: Sampling) -> None:
        require_no_provider_tool({"model": self._options.name} | extra_fields(sampling))
        if sampling.beam or sampling.epsilon or (sampling.search or 0) > 1:
            wanted = "epsilon sampling" if sampling.epsilon else "beam search"
            raise InputError(
                f"OpenAI-compatible endpoints do not offer {wanted}; use a local model"
            )
        if sampling.source_language or sampling.target_language:
            raise InputError("`target_language` and `source_language` apply to a local model")

    def _dialect(self, sampling: Sampling) -> Dialect:
        """Return the dialect for these settings, as thinking can change what a model accepts."""
        key = sampling.thinking, sampling.reasoning_effort, sampling.extra_body
        if key not in self._dialects:
            self._dialects.setdefault(key, Dialect(self._options.name, self._transport))
        return self._dialects[key]

    def _chances(self, prompt: str, options: Sequence[str], sampling: Sampling) -> list[float]:
        listed, dialect = None, self._dialect(sampling)
        if dialect.lists_tokens and not dialect.thinks:
            try:
                with current_scope().waiting(), self._in_flight:
                    [sample] = self._ask(Draw(prompt, None, 0, 1), sampling, listing=True)
                listed = sample.extra.get("first_tokens")
            except RefusedError as refusal:
                if not refusal.is_out_of_tokens:
                    raise
        if listed is None:
            return [math.nan] * len(options)
        return [
            sum(p for token, p in listed.items() if token.strip().lower() == option.lower())
            for option in options
        ]

    def _draw(self, sampling: Sampling, draw: Draw) -> tuple[list[Sample], RowError | None]:
        """Return the samples that could be drawn, and the error that stopped the rest, if any."""
        dialect, samples = self._dialect(sampling), list[Sample]()
        chat, room = compose(draw.prompt, draw.context, sampling.template), dialect.room(sampling)
        try:
            while (missing := draw.count - len(samples)) > 0:
                is_alone = not (draw.start or samples) and dialect.must_try_alone(chat)
                for some in self._round(draw, sampling, len(samples), 1 if is_alone else missing):
                    samples += some
                was_cramped = dialect.room(sampling) > room and sampling.max_tokens < UNLIMITED
                if was_cramped and any(s.is_cut_off or s.is_silent for s in samples):
                    samples, room = [], dialect.room(sampling)  # it turns out to think
        except RowError as error:
            return samples, error
        return samples, None

    def _round(
        self, draw: Draw, sampling: Sampling, done: int, count: int
    ) -> Iterator[list[Sample]]:
        """Yield batches of samples. If a request gives only a few, several are sent at once."""
        each = self._dialect(sampling).choices_a_request(sampling) or count
        starts, failures = range(done, done + count, each), list[RowError]()
        is_whole = len(starts) == 1

        def part(start: int) -> list[Sample]:
            wanted, samples = min(each, done + count - start), list[Sample]()
            while len(samples) < wanted and not (is_whole and samples):
                with current_scope().waiting(), self._in_flight:
                    if failures:
                        break
                    try:
                        samples += self._ask(
                            draw, sampling, start + len(samples), wanted - len(samples)
                        )
                    except RowError as error:
                        failures.append(error)
            return samples

        parts = list(threaded(part, starts, min(len(starts), self.concurrency), ahead=16))
        for samples in parts:
            yield samples
            if len(samples) < each:  # past a gap, a top-up would draw the same seeds again
                break
        if failures:
            raise failures[0]

    def _ask(
        self,
        draw: Draw,
        sampling: Sampling,
        done: int = 0,
        count: int = 1,
        *,
        listing: bool = False,
    ) -> list[Sample]:
        """Return the samples of one request, retrying while refusals teach the server's dialect."""
        dialect, retry = self._dialect(sampling), 0
        chat = compose(draw.prompt, draw.context, sampling.template)
        while True:
            route, body = dialect.request(
                chat, sampling, draw.start + done, count, retry, draw.tools
            )
            if listing and "top_logprobs" in body:
                body["top_logprobs"] = dialect.tokens_listed
            send = partial(self._send, draw, sampling, route, retry, listing=listing)
            try:
                return send(body)
            except RefusedError as refusal:
                if refusal.is_filtered:
                    return [Sample("", refusal="content filter", finish="content_filter")] * count
                if is_undecodable(refusal) and retry < self._options.retries:
                    retry += 1
                elif not dialect.adapt(refusal, body, sampling):
                    if refusal.status not in (400, 422) or refusal.is_out_of_tokens:
                        raise
                    if samples := _send_plainer(send, dialect, body, sampling, refusal):
                        return samples

    def _send(
        self,
        draw: Draw,
        sampling: Sampling,
        route: str,
        retry: int,
        body: Mapping[str, Any],
        *,
        listing: bool,
    ) -> list[Sample]:
        dialect = self._dialect(sampling)

        def read(reply: Any) -> list[Sample]:
            samples = completions.samples_of(
                reply, sampling.stop, sampling.temperature, opens_thought=dialect.opens_thought
            )
            is_shortened = self._count(draw, body, reply, samples)
            if any(sample.finish == "abort" for sample in samples):
                raise InputError("the server aborted it")
            server = completions.server_of(reply)
            dialect.thinks |= completions.shows_thinking(reply)
            dialect.opens_thought |= completions.closes_unopened_thought(reply)
            samples = [*dialect.independent(samples, server)]
            dialect.learn(body, len(samples), server, retry=retry)
            if listing:
                listed = completions.first_token_chances(reply)
                return [replace(samples[0], extra={"first_tokens": listed})]
            if is_shortened and server == "ollama":
                samples = [replace(sample, caveat=_SHORTENED) for sample in samples]
            return samples[: body.get("n", 1)]

        return self._transport.post(route, body, read, draw.question)

    def _count(
        self, draw: Draw, body: Mapping[str, Any], reply: Any, samples: Sequence[Sample]
    ) -> bool:
        """Count a reply's tokens. Return whether the server seems to have cut the prompt."""
        counts, expected = Counter(requests=1), tokens_read(body)
        if stated := stated_tokens(reply.get("usage")):
            # With several choices, llama-server counts only the first.
            read, written = stated[0], max(stated[1], completions.tokens_in(reply))
            counts.update(prompt_tokens=read, completion_tokens=written)
            spend(draw.question, prompt_tokens=read, completion_tokens=written)
        else:
            counts.update(uncounted_requests=1)
            read, written = expected, sum(tokens_in_text(sample.text) for sample in samples)
            spend(draw.question, prompt_tokens=read, completion_tokens=written, estimated=1)
        with self._lock:
            self._usage.update(counts)
        current_scope().count(counts)
        fills_context = read >= _SMALLEST_CONTEXT and read.bit_count() == 1
        return expected > _SMALLEST_CONTEXT and read < expected * (1 if fills_context else 0.5)


load = RemoteModel


def tokens_read(body: Mapping[str, Any]) -> int:
    """Estimate the number of tokens in a request's prompt."""
    if "messages" in body:
        return tokens_in_chat(body["messages"], body.get("tools"))
    return tokens_in_text(body["prompt"])


def identify(spec: ModelSpec) -> ModelId:
    return RemoteModel(spec).origin(Sampling()).id


def _send_plainer(
    send: Callable[[Mapping[str, Any]], list[Sample]],
    dialect: Dialect,
    body: Mapping[str, Any],
    sampling: Sampling,
    refusal: RefusedError,
) -> list[Sample] | None:
    """After a refusal that names no cause, try without our unusual fields, then the carried ones.

    Returns None if that taught the dialect something, so that a new request is worth sending.
    """
    if plainer := dialect.plainer(body, sampling):
        try:
            return send(plainer)
        except RefusedError as second:
            if dialect.adapt(second, plainer, sampling):
                return None
            body, refusal = plainer, second
    if (bare := without_carried_fields(body, CARRIED)) != body:
        with suppress(RefusedError):  # its complaint would be about what we left out
            samples = send(bare)
            dialect.left_out_carried = True
            return samples
    raise refusal


def _caveat_of(sample: Sample) -> str | None:
    if sample.logprob is None and not (sample.caveat or sample.is_silent):
        return "the server gave no log-probabilities; `prudent list` shows which scores need them"
    return sample.caveat
