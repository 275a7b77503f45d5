"""An OpenAI-compatible endpoint as a `LanguageModel`."""

import math
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prudent.core.belief import Message, Origin, Sample
from prudent.core.errors import InputError, RowError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.threads import threaded
from prudent.formats.completions import first_token_chances, samples_of, server_of, tokens_in
from prudent.models.base import Draw, ShortDrawError
from prudent.models.prompts import compose
from prudent.models.remote.dialect import Dialect
from prudent.models.remote.transport import RefusedError, Transport, is_undecodable

_ONE_TOKEN = Sampling(n=1, max_tokens=1)


class RemoteModel:
    """Safe to use from many threads; at most `concurrency` requests are in flight among them."""

    def __init__(self, options: ModelSpec) -> None:
        self._options = options
        self._transport = Transport(options)
        self._dialect = Dialect(options.name, self._transport.url)
        self._in_flight = threading.Semaphore(options.concurrency)
        self._usage: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteModel, (self._options,)

    def __repr__(self) -> str:
        return f"<remote model {self._options.name} at {self._transport.url}>"

    @property
    def usage(self) -> Counter[str]:
        """So far: requests, prompt_tokens, completion_tokens, and uncounted_requests."""
        with self._lock:
            return self._usage.copy()

    def origin(self, sampling: Sampling) -> Origin:
        caveats = self._dialect.caveats(sampling)
        return Origin(self._options.name, sampling, endpoint=self._transport.url, caveats=caveats)

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        require_supported(sampling)
        threads = min(len(draws), self._options.concurrency) or 1
        results = list(threaded(partial(self._draw, sampling), draws, threads, ahead=16))
        drawn = [samples for samples, _ in results]
        caveats = [_caveat_of(sample) for samples in drawn for sample in samples]
        for caveat in filter(None, dict.fromkeys([*self._dialect.caveats(sampling), *caveats])):
            warn_once(caveat)
        if failure := next((failure for _, failure in results if failure), None):
            raise ShortDrawError(str(failure), drawn, getattr(failure, "status", None))
        return drawn

    def weigh_options(self, prompts: Sequence[str], options: Sequence[str]) -> NDArray[np.float64]:
        """The chance that the reply to each prompt begins with each option. [prompts, options].

        Only the tokens that the server lists count, and a row is NaN where it lists none.
        """

        def weigh(prompt: str) -> list[float]:
            listed = None
            if self._dialect.lists_tokens:
                with self._in_flight:
                    [sample] = self._ask([Message("user", prompt)], _ONE_TOKEN, 0, 1, listing=True)
                listed = sample.extra.get("first_tokens")
            if listed is None:
                return [math.nan] * len(options)
            return [
                sum(p for token, p in listed.items() if token.strip().lower() == option.lower())
                for option in options
            ]

        threads = min(len(prompts), self._options.concurrency) or 1
        return np.array(list(threaded(weigh, prompts, threads, ahead=16)))

    def plan(self, draw: Draw, sampling: Sampling) -> Iterator[tuple[str, dict[str, Any]]]:
        """The routes and bodies that `draw` would send, if the server took each as it is."""
        require_supported(sampling)
        chat = compose(draw.prompt, draw.context, sampling.template)
        done = 0
        while done < draw.count:
            route, body = self._dialect.request(
                chat, sampling, draw.start + done, draw.count - done
            )
            yield route, body
            done += body.get("n", 1)

    def _draw(self, sampling: Sampling, draw: Draw) -> tuple[list[Sample], RowError | None]:
        """The samples that could be had, and what stopped the rest."""
        chat = compose(draw.prompt, draw.context, sampling.template)
        samples: list[Sample] = []
        try:
            while (missing := draw.count - len(samples)) > 0:
                start = draw.start + len(samples)
                count = 1 if not start and self._dialect.must_try_alone(chat) else missing
                with self._in_flight:
                    samples += self._ask(chat, sampling, start, count)
        except RowError as error:
            return samples, error
        return samples, None

    def _ask(
        self,
        chat: Sequence[Message],
        sampling: Sampling,
        start: int,
        count: int,
        *,
        listing: bool = False,
    ) -> list[Sample]:
        """One request that works, after as many as it takes to learn the server's dialect."""
        retry = 0
        while True:
            route, body = self._dialect.request(chat, sampling, start, count, retry)
            if listing and "top_logprobs" in body:
                body["top_logprobs"] = self._dialect.tokens_listed
            try:
                return self._send(route, body, sampling, retry)
            except RefusedError as refusal:
                if is_undecodable(refusal) and retry < self._options.retries:
                    retry += 1
                elif not self._dialect.adapt(refusal, body, sampling):
                    plainer = self._dialect.plainer(body, sampling)
                    if refusal.status not in (400, 422) or plainer is None:
                        raise
                    try:
                        return self._send(route, plainer, sampling, retry)
                    except RefusedError as second:
                        if not self._dialect.adapt(second, plainer, sampling):
                            raise

    def _send(
        self, route: str, body: Mapping[str, Any], sampling: Sampling, retry: int
    ) -> list[Sample]:
        def read(reply: Any) -> list[Sample]:
            samples = samples_of(reply, sampling.stop, sampling.temperature)
            self._count(reply)
            if any(sample.finish == "abort" for sample in samples):
                raise InputError("the server aborted it")
            self._dialect.learn(body, len(samples), server_of(reply), retry=retry)
            if body.get("top_logprobs", 0) > 1:
                return [replace(samples[0], extra={"first_tokens": first_token_chances(reply)})]
            return samples[: body.get("n", 1)]

        return self._transport.post(route, body, read)

    def _count(self, reply: Mapping[str, Any]) -> None:
        stated = reply.get("usage") or {}
        read, written = (stated.get(name) for name in ("prompt_tokens", "completion_tokens"))
        counts = Counter(requests=1)
        if isinstance(read, int) and isinstance(written, int):
            # With several choices, llama-server counts only the first.
            counts.update(prompt_tokens=read, completion_tokens=max(written, tokens_in(reply)))
        else:
            counts.update(uncounted_requests=1)
        with self._lock:
            self._usage.update(counts)
        current_scope().count(counts)


load = RemoteModel


def identify(spec: ModelSpec) -> ModelId:
    return RemoteModel(spec).origin(Sampling()).id


def _caveat_of(sample: Sample) -> str | None:
    if sample.logprob is None and not (sample.caveat or sample.is_silent):
        return "the server gave no log-probabilities; `prudent list` shows which scores need them"
    return sample.caveat


def require_supported(sampling: Sampling) -> None:
    if sampling.beam or sampling.epsilon:
        wanted = "beam search" if sampling.beam else "epsilon sampling"
        raise InputError(f"OpenAI-compatible endpoints do not offer {wanted}; use a local model")
