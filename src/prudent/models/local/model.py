"""The base of models that run in this process: batching draws, and sharing among threads."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Belief, Origin, PromptLike, Sample
from prudent.beliefs.usage import spend
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.scope import Scope, current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import number_distinct
from prudent.models.loading import model_for
from prudent.models.local.decoding import (
    Chooser,
    Decoder,
    Logits,
    sample_tree,
    search_beams,
    stream_keys,
)
from prudent.models.local.templates import with_bare_call
from prudent.models.local.tokens import THINKING_TOKENS, Prefix, Tokens
from prudent.models.protocol import Draw, NotTakenError, require_prompt

BATCH_MEMORY = 2.0  # gigabytes, by default and off a GPU
_GATHERING = 0.02  # seconds


class Job(NamedTuple):
    """Some of the samples of one request."""

    request: int
    prompt: list[int]
    positions: range
    room: int = 0  # tokens to think in


Fits: TypeAlias = Callable[[Sequence[Job]], bool]


@dataclass(eq=False)
class DrawRequest:
    draws: Sequence[Draw]
    sampling: Sampling
    scope: Scope
    samples: list[list[Sample]] = field(default_factory=list)
    prompt_tokens: list[int] = field(default_factory=list)
    error: BaseException | None = None
    is_done: bool = False


class DrawQueue:
    """A queue with no worker. A caller that finds the network free runs the oldest requests."""

    def __init__(self, run: Callable[[list[DrawRequest]], None]) -> None:
        self._run = run
        self._waiting: list[DrawRequest] = []
        self._is_busy = False
        self._crowd = 1
        self._changed = threading.Condition()

    def take(self, request: DrawRequest) -> list[list[Sample]]:
        with self._changed:
            self._waiting.append(request)
            self._changed.notify_all()
        while together := self._next(request):
            try:
                self._run(together)
            except BaseException as error:  # each of its callers raises it
                for each in together:
                    each.error = error
            with self._changed:
                for each in together:
                    each.is_done = True
                self._is_busy, self._crowd = False, len(together) + len(self._waiting)
                self._changed.notify_all()
        request.scope.check()
        if request.error:
            raise request.error
        return request.samples

    def _next(self, request: DrawRequest) -> list[DrawRequest]:
        """Wait for the network and return the requests to run, or [] once `request` is done."""
        with self._changed:
            self._changed.wait_for(lambda: request.is_done or not self._is_busy)
            if request.is_done:
                return []
            self._is_busy = True
            # The callers of the last batch are often about to come back. A lone one never waits.
            self._changed.wait_for(lambda: len(self._waiting) >= self._crowd, _GATHERING)
            together = [t for t in self._waiting if t.sampling == self._waiting[0].sampling]
            self._waiting = [t for t in self._waiting if t not in together]
            return together


class InProcessModel(ABC):
    """A network in this process that draws and scores. Concurrent callers share batches."""

    def __init__(self, id: ModelId, tokens: Tokens, chooser: Chooser, place: str) -> None:
        self.spec: ModelSpec | None = None
        self._id, self._tokens, self._chooser, self._place = id, tokens, chooser, place
        self._lock = threading.Lock()
        self._queue = DrawQueue(self._serve)
        self.reads_chats = tokens.reads_chats
        self.switches_thinking = tokens.switches_thinking
        self.spare_tokens = self._tokens.spare

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the spec, so that another process loads the model for itself."""
        if self.spec is None:
            raise InputError("a model that was not loaded by name cannot be sent to a worker")
        return model_for, (self.spec,)

    def __repr__(self) -> str:
        return f"<local model {self._id.name} on {self._place}>"

    def origin(self, sampling: Sampling) -> Origin:
        return Origin(self._id.name, sampling, revision=self._id.revision, dtype=self._id.dtype)

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        if sampling.response_format is not None:
            raise NotTakenError(
                "response_format is not supported by a local model; use an endpoint",
                "response_format",
            )
        request = DrawRequest(draws, sampling, scope := current_scope())
        drawn = self._queue.take(request)
        account_for(draws, request.prompt_tokens, drawn, scope)
        return drawn

    def _serve(self, callers: list[DrawRequest]) -> None:
        sampling, jobs = callers[0].sampling, []
        slots: list[tuple[list[Sample], Scope]] = []
        with self._running(sampling):
            for caller in callers:
                try:
                    own = self._jobs(caller.draws, sampling, len(slots))
                except InputError as error:  # one caller's bad prompt is no fault of the others
                    caller.error = error
                    continue
                caller.samples = [[] for _ in own]
                caller.prompt_tokens = [len(job.prompt) for job in own]
                slots += [(samples, caller.scope) for samples in caller.samples]
                jobs += own
            self._fill(slots, jobs, sampling)
            # Room to think makes batches small, so only a prompt that needs it gets it. Each
            # sample has its own random stream, and so goes on as it had begun.
            cramped = [
                job._replace(room=self._tokens.room_to_think(len(job.prompt), sampling))
                for job in jobs
                if any(map(is_cut_off_after_thinking, slots[job.request][0]))
            ]
            again = [job for job in cramped if job.room and not sampling.beam]
            for job in again:
                slots[job.request][0].clear()
            self._fill(slots, again, sampling)

    def _fill(
        self, slots: Sequence[tuple[list[Sample], Scope]], jobs: Sequence[Job], sampling: Sampling
    ) -> None:
        for strategy, batch in self._batches(jobs, sampling):
            if not (batch := [job for job in batch if not slots[job.request][1].is_abandoned]):
                continue
            scopes = [slots[job.request][1] for job in batch]
            for job, drawn in zip(batch, self._run(strategy, batch, sampling, scopes), strict=True):
                slots[job.request][0].extend(drawn)

    def score(
        self,
        prompt: PromptLike,
        texts: Sequence[str],
        *,
        context: str | None = None,
        sampling: Sampling | None = None,
    ) -> list[Sample]:
        """Score each text as a finished response to `prompt`, with raw log-probabilities.

        Of `sampling`, only the templates and the languages matter.
        """
        asked, sampling = Belief(prompt, context=context), sampling or Sampling()
        with self._running(sampling):
            ids = self._tokens.prompt(require_prompt(asked), context, sampling)
            texts = checks.texts("texts", texts)
            scored = {text: self._score(ids, text, sampling) for text in dict.fromkeys(texts)}
        return [scored[text] for text in texts]

    def weigh_options(
        self, prompts: Sequence[str], options: Sequence[str], sampling: Sampling | None = None
    ) -> NDArray[np.float64]:
        """Return the chance that each reply begins with each option: [prompts, options]."""
        one_token = (sampling or Sampling()).replace(max_tokens=1)
        chances = np.empty((len(prompts), len(options)))
        with self._running(one_token):
            columns = self._tokens.first_ids(options)
            draws = [Draw(prompt, None, 0, 1) for prompt in prompts]
            for strategy, batch in self._batches(self._jobs(draws, one_token), one_token):
                ids = [job.prompt for job in batch]
                with self._decoder(strategy, ids, len(ids), 1) as decoder:
                    following = np.exp(self._chooser.read(decoder.start())[0])
                found = np.stack([following[:, tokens].sum(1) for tokens in columns], 1)
                found[[bool(self._tokens.start(one).thought) for one in ids]] = 0
                chances[[job.request for job in batch]] = found
        return chances

    def hidden_states(self, belief: Belief) -> NDArray[np.float64]:
        """Return the middle layer's state at the end of each sample: [samples, width]."""
        sampling = belief.origin.sampling if belief.origin else Sampling()
        with self._running(sampling):
            prompt = self._tokens.prompt(require_prompt(belief), belief.context, sampling)
            texts, places = number_distinct(belief.texts)
            responses = [self._tokens.response(text, chat=sampling.chat) for text in texts]
            self._tokens.require_room(len(prompt), max(map(len, responses)))
            return self._middle_states(prompt, responses)[places]

    def _jobs(self, draws: Sequence[Draw], sampling: Sampling, first: int = 0) -> list[Job]:
        jobs = []
        for request, draw in enumerate(draws, first):
            prompt = self._tokens.prompt(draw.prompt, draw.context, sampling, draw.tools)
            self._tokens.require_room(len(prompt), sampling.max_tokens)
            jobs.append(Job(request, prompt, range(draw.start, draw.start + draw.count)))
        return jobs

    def _score(self, prompt: list[int], text: str, sampling: Sampling) -> Sample:
        response = self._tokens.response(text, chat=sampling.chat)
        self._tokens.require_room(len(prompt), len(response))
        logprobs, entropies = self._chooser.read(self._response_logits(prompt, response))
        chosen = logprobs[range(len(response)), response]
        whole = Prefix(tuple(response), tuple(chosen.tolist()), tuple(entropies.tolist()))
        return replace(self._tokens.sample(whole, stop=()), text=text)

    @contextmanager
    def _running(self, sampling: Sampling) -> Iterator[None]:
        with self._lock, self._computing(), self._tokens.languages.writing(sampling):
            yield

    def _run(
        self, strategy: Any, batch: list[Job], sampling: Sampling, scopes: Sequence[Scope]
    ) -> list[list[Sample]]:
        prompts = [job.prompt for job in batch]
        rows = sum(len(job.positions) for job in batch)
        starts, rooms = [*map(self._tokens.start, prompts)], [job.room for job in batch]
        tokens = sampling.max_tokens + max(rooms)
        with self._decoder(strategy, prompts, rows, tokens) as decoder:
            if sampling.beam:
                return search_beams(decoder, self._chooser, starts, sampling, self._tokens)
            keys = [stream_keys(sampling.seed, job.prompt, job.positions) for job in batch]
            return sample_tree(
                decoder, self._chooser, keys, sampling, self._tokens, scopes, starts, rooms
            )

    @abstractmethod
    def _computing(self) -> AbstractContextManager[Any]:
        """Return the context that every forward pass runs in."""

    @abstractmethod
    def _batches(self, jobs: Sequence[Job], sampling: Sampling) -> Iterator[tuple[Any, list[Job]]]:
        """Yield each batch with the runtime's strategy for it, which `_decoder` is given."""

    @abstractmethod
    def _decoder(
        self, strategy: Any, prompts: Sequence[Sequence[int]], rows: int, tokens: int
    ) -> AbstractContextManager[Decoder]:
        """Return a decoder for at most `rows` rows that grow by at most `tokens` tokens."""

    @abstractmethod
    def _response_logits(self, prompt: list[int], response: list[int]) -> Logits:
        """Return the logits from which each token of the response is chosen."""

    @abstractmethod
    def _middle_states(self, prompt: list[int], responses: list[list[int]]) -> NDArray[np.float64]:
        """Return the middle layer's state where each response's last token is chosen."""


def is_cut_off_after_thinking(sample: Sample) -> bool:
    return sample.is_cut_off and THINKING_TOKENS in sample.extra


def account_for(
    draws: Sequence[Draw], prompt_tokens: Sequence[int], drawn: list[list[Sample]], scope: Scope
) -> None:
    """Count the samples' tokens, and mark each sample that is a tool call in bare JSON."""
    for draw, read, samples in zip(draws, prompt_tokens, drawn, strict=True):
        written = sum(len(s.token_ids or ()) + s.extra.get(THINKING_TOKENS, 0) for s in samples)
        scope.local_usage.update(prompt_tokens=read, completion_tokens=written)
        spend(draw.question, prompt_tokens=read, completion_tokens=written)
        samples[:] = [with_bare_call(sample, draw.tools) for sample in samples]


def batches(jobs: Sequence[Job], fits: Fits, *, divisible: bool) -> Iterator[list[Job]]:
    """Yield batches of prompts of similar length. A job too big to fit or to split goes alone."""
    batch: list[Job] = []
    for job in sorted(jobs, key=lambda job: len(job.prompt)):
        for piece in _pieces(job, fits) if divisible else [job]:
            if batch and not fits([*batch, piece]):
                yield batch
                batch = []
            batch.append(piece)
    if batch:
        yield batch


def _pieces(job: Job, fits: Fits) -> Iterator[Job]:
    size = len(job.positions)
    while size > 1 and not fits([job._replace(positions=job.positions[:size])]):
        size = (size + 1) // 2
    for start in range(0, len(job.positions), size):
        yield job._replace(positions=job.positions[start : start + size])
