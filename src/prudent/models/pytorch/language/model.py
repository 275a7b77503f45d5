"""A transformers network as a `LanguageModel`."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from prudent.core import checks
from prudent.core.belief import Belief, Origin, PromptLike, Sample
from prudent.core.errors import InputError, ModelError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.scope import Scope, current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.text import number_distinct
from prudent.models.base import Draw, require_prompt
from prudent.models.identity import revision_of
from prudent.models.loading import model_for
from prudent.models.pytorch import hub
from prudent.models.pytorch.batches import like_lengths, token_budget
from prudent.models.pytorch.language.batches import Job, batches
from prudent.models.pytorch.language.beam import search_beams
from prudent.models.pytorch.language.choice import random_stream, read_logits
from prudent.models.pytorch.language.decoder import middle_states, response_logits
from prudent.models.pytorch.language.queueing import DrawQueue, DrawRequest
from prudent.models.pytorch.language.strategy import Strategies, Strategy
from prudent.models.pytorch.language.tokens import Tokens
from prudent.models.pytorch.language.tree import sample_tree

# Past about this many rows a pass gets no cheaper for each, so more would only cost memory.
_MOST_ROWS_ON_CPU = 1024
_MOST_ROWS_ON_GPU = 8192


class LocalModel:
    """Draws and scores with a network in this process. Callers that draw at once share batches."""

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        name: str,
        *,
        revision: str | None = None,
        batch_memory: float = ModelSpec.batch_memory,
    ) -> None:
        self.spec: ModelSpec | None = None
        self._network = network
        self._name = name
        self._revision = revision
        self._batch_bytes = batch_memory * 1e9
        self._tokens = Tokens(tokenizer, network.config, network.generation_config)
        self._strategies = Strategies(network, name)
        self._lock = threading.Lock()
        self._queue = DrawQueue(self._serve)
        self.reads_chats = bool(tokenizer.chat_template)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads it for itself."""
        if self.spec is None:
            raise InputError("a model that was not loaded by name cannot be sent to a worker")
        return model_for, (self.spec,)

    def __repr__(self) -> str:
        return f"<local model {self._name} on {self._network.device}>"

    def origin(self, sampling: Sampling) -> Origin:
        dtype = str(self._network.dtype).removeprefix("torch.")
        return Origin(self._name, sampling, revision=self._revision, dtype=dtype)

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        if sampling.response_format is not None:
            raise InputError("response_format is not supported by a local model; use an endpoint")
        return self._queue.take(DrawRequest(draws, sampling, current_scope()))

    def _serve(self, callers: list[DrawRequest]) -> None:
        sampling, jobs = callers[0].sampling, []
        slots: list[tuple[list[Sample], Scope]] = []
        with self._running():
            for caller in callers:
                try:
                    own = self._jobs(caller.draws, sampling, len(slots))
                except InputError as error:  # one caller's bad prompt is no fault of the others
                    caller.error = error
                    continue
                caller.samples = [[] for _ in own]
                caller.scope.local_usage["prompt_tokens"] += sum(len(job.prompt) for job in own)
                slots += [(samples, caller.scope) for samples in caller.samples]
                jobs += own
            for strategy, batch in self._batches(jobs, sampling):
                if not (batch := [job for job in batch if not slots[job.request][1].is_abandoned]):
                    continue
                scopes = [slots[job.request][1] for job in batch]
                for job, drawn in zip(
                    batch, self._run(strategy, batch, sampling, scopes), strict=True
                ):
                    samples, scope = slots[job.request]
                    samples += drawn
                    scope.local_usage["completion_tokens"] += sum(
                        len(s.token_ids or ()) for s in drawn
                    )

    def score(
        self,
        prompt: PromptLike,
        texts: Sequence[str],
        *,
        context: str | None = None,
        sampling: Sampling | None = None,
    ) -> list[Sample]:
        """Each text as a finished response to `prompt`, with its raw log-probabilities.

        Of `sampling`, only the template and the use of the chat template matter.
        """
        asked = Belief(prompt, context=context)
        with self._running():
            ids = self._tokens.prompt(require_prompt(asked), context, sampling or Sampling())
            texts = checks.texts("texts", texts)
            scored = {text: self._score(ids, text) for text in dict.fromkeys(texts)}
        return [scored[text] for text in texts]

    def weigh_options(self, prompts: Sequence[str], options: Sequence[str]) -> NDArray[np.float64]:
        """The chance that the reply to each prompt begins with each option. [prompts, options]."""
        one_token = Sampling(max_tokens=1)
        chances = np.empty((len(prompts), len(options)))
        with self._running():
            columns = self._tokens.first_ids(options)
            draws = [Draw(prompt, None, 0, 1) for prompt in prompts]
            for strategy, batch in self._batches(self._jobs(draws, one_token), one_token):
                ids = [job.prompt for job in batch]
                with self._strategies.decoder(strategy, ids, len(ids), 1) as decoder:
                    _, following, _ = read_logits(decoder.start())
                found = torch.stack([following[:, tokens].sum(1) for tokens in columns], 1)
                chances[[job.request for job in batch]] = found.cpu().numpy()
        return chances

    def hidden_states(self, belief: Belief) -> NDArray[np.float64]:
        """The middle layer's state at the end of each sample. [samples, width]."""
        sampling = belief.origin.sampling if belief.origin else Sampling()
        with self._running():
            prompt = self._tokens.prompt(require_prompt(belief), belief.context, sampling)
            texts, places = number_distinct(belief.texts)
            responses = [self._tokens.response(text) for text in texts]
            self._tokens.require_room(len(prompt), max(map(len, responses)))
            states = np.empty((len(texts), self._network.config.get_text_config().hidden_size))
            lengths = [len(prompt) + len(response) for response in responses]
            for batch in like_lengths(lengths, token_budget(self._network.device)):
                found = middle_states(self._network, prompt, [responses[i] for i in batch])
                states[batch] = found.float().cpu().numpy()
        return states[places]

    def _jobs(self, draws: Sequence[Draw], sampling: Sampling, first: int = 0) -> list[Job]:
        jobs = []
        for request, draw in enumerate(draws, first):
            prompt = self._tokens.prompt(draw.prompt, draw.context, sampling)
            self._tokens.require_room(len(prompt), sampling.max_tokens)
            jobs.append(Job(request, prompt, range(draw.start, draw.start + draw.count)))
        return jobs

    def _batches(
        self, jobs: Sequence[Job], sampling: Sampling
    ) -> Iterator[tuple[Strategy, list[Job]]]:
        groups: dict[Strategy, list[Job]] = {}
        for job in jobs:
            strategy = self._strategies.for_length(len(job.prompt) + sampling.max_tokens)
            groups.setdefault(strategy, []).append(job)
        for strategy, group in groups.items():
            fits = partial(self._fits, strategy, sampling)
            for batch in batches(group, fits, divisible=not sampling.beam):
                yield strategy, batch

    def _score(self, prompt: list[int], text: str) -> Sample:
        response = self._tokens.response(text)
        self._tokens.require_room(len(prompt), len(response))
        logprobs, _, entropies = read_logits(response_logits(self._network, prompt, response))
        chosen = logprobs[range(len(response)), response]
        sample = self._tokens.sample(response, chosen.tolist(), entropies.tolist(), stop=())
        return replace(sample, text=text)

    @contextmanager
    def _running(self) -> Iterator[None]:
        remedy = "lower batch_memory or max_tokens, or use a smaller model"
        with self._lock, torch.inference_mode(), hub.memory_explained(remedy):
            yield

    def _fits(self, strategy: Strategy, sampling: Sampling, batch: Sequence[Job]) -> bool:
        if len(batch) > 1 and not self._strategies.mixes_prompts(strategy):
            return False
        rows = sum(len(job.positions) for job in batch)
        longest = max(len(job.prompt) for job in batch)
        is_one_pass = sampling.max_tokens == 1 and self._network.config.is_encoder_decoder
        if (
            is_one_pass
            and len(batch) > 1
            and len(batch) * longest > token_budget(self._network.device)
        ):
            return False  # the encoder is then all of the work, and padding would double it
        size = self._strategies.bytes_needed(
            strategy, len(batch), longest, rows, sampling.max_tokens
        )
        most_rows = _MOST_ROWS_ON_CPU if self._network.device.type == "cpu" else _MOST_ROWS_ON_GPU
        return rows <= most_rows and size <= self._batch_bytes

    def _run(
        self, strategy: Strategy, batch: list[Job], sampling: Sampling, scopes: Sequence[Scope]
    ) -> list[list[Sample]]:
        prompts = [job.prompt for job in batch]
        rows = sum(len(job.positions) for job in batch)
        with self._strategies.decoder(strategy, prompts, rows, sampling.max_tokens) as decoder:
            if sampling.beam:
                return search_beams(decoder, len(batch), sampling, self._tokens)
            streams = [
                [random_stream(sampling.seed, job.prompt, position) for position in job.positions]
                for job in batch
            ]
            return sample_tree(decoder, streams, sampling, self._tokens, scopes)


def load(spec: ModelSpec) -> LocalModel:
    network, tokenizer = load_network(spec)
    revision = revision_of(spec.name, spec.revision)
    model = LocalModel(
        network, tokenizer, spec.name, revision=revision, batch_memory=spec.batch_memory
    )
    model.spec = spec
    return model


def identify(spec: ModelSpec) -> ModelId:
    device, config = hub.pick_device(spec.device), hub.load_config(spec.name, spec.revision)
    dtype = spec.dtype or hub.usual_dtype(config, device)
    return ModelId(spec.name, revision_of(spec.name, spec.revision), dtype)


def load_network(options: ModelSpec) -> tuple[Any, Any]:
    """With its tokenizer."""
    name, revision = options.name, options.revision
    place = hub.pick_device(options.device)
    config = hub.load_config(name, revision)
    auto_class: Any = transformers.AutoModelForCausalLM
    if config.is_encoder_decoder:
        auto_class = transformers.AutoModelForSeq2SeqLM
    elif type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ModelError(f"'{name}' is a {config.model_type} model, which cannot write text")
    return hub.load_checkpoint(
        auto_class, name, config, place, revision=revision, dtype=options.dtype
    )
