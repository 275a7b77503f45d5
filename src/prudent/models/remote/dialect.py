"""Building requests for one endpoint, and learning from its refusals what it accepts."""

import json
import re
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from prudent.beliefs.belief import Message, Sample
from prudent.beliefs.messages import CARRIED, FullMessage, without_carried, without_marks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import UNLIMITED, Sampling
from prudent.models.protocol import NotTakenError, UnsupportedError, Variation, request_seed
from prudent.models.remote.transport import RefusedError, Transport

NEUTRAL = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")
ANTHROPIC_HOST = "api.anthropic.com"
OPENROUTER_HOST, DEEPSEEK_HOST = "openrouter.ai", "api.deepseek.com"
STRICT_HOSTS = (*OPENAI_HOSTS, ".googleapis.com", ANTHROPIC_HOST)
_ROUTED_BY = {"temperature", "top_p", "top_k", "response_format", "reasoning"}

_MOST_CHOICES = 128
_MOST_LISTED, _FEWEST_LISTED = 20, 5  # top_logprobs: the usual cap, and a stricter one
_SURELY_FITS = 2000  # bytes of prompt; about 500 tokens
_LEAST_ROOM = 256  # tokens; no thought fits in fewer

# Servers cut the distribution by defaults of their own unless told not to. SGLang refuses top_k 0.
_UNCUT = {"top_k": -1, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1}
_OPTIONAL = {*NEUTRAL, *_UNCUT, "seed", "stop", "logprobs", "top_logprobs", "reasoning_effort"}
_OBEY_UNCUT = ("llama-server", "vllm", "sglang")
_ABOUT_CHOICES = re.compile(
    r"""(?<![\w\\])n(?!\w)|n_cmpl|candidate|number of (choices|slots)""", re.I
)
_ABOUT_LENGTH = re.compile(r"context[ _](size|length|window)|too long|too large", re.I)
_NOT_BOTH = re.compile(r"\b(both|only one|together|either)\b", re.I)
_UNKNOWN_FIELD = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|unexpected|not (permitted|allowed|supported)", re.I
)
_LACKS_TOOLS = re.compile(
    r"(not support|unsupported|unknown|unrecognized|no endpoints).{0,60}\btool"
    r"|\btool.{0,40}(requires|not (supported|enabled|allowed))",
    re.I,
)


class Dialect:
    """What one endpoint accepts. All its requests share this, so each refusal happens once.

    Attributes:
        thinks: Whether the model was seen to.
        opens_thought: Whether its template does, so that a reply has at most the closing tag.
        shares_seed: Whether it was seen to give all the choices of a request one seed.
        left_out_carried: Whether it answered some request only without the fields in `CARRIED`.
    """

    def __init__(self, model: str, transport: Transport) -> None:
        is_strict, lacks = transport.is_strict, transport.lacks
        host = "" if transport.is_translated else urlsplit(transport.url).hostname or ""
        self._host = host
        self._model = model
        self._length_field = (
            "max_completion_tokens" if host.endswith(OPENAI_HOSTS) else "max_tokens"
        )
        self._is_strict = is_strict or host.endswith(STRICT_HOSTS)
        self._left_out = {*lacks, *(_UNCUT if self._is_strict else ())}
        self._most_choices = 1 if "n" in lacks else _MOST_CHOICES
        self._most_room: int | None = None
        self.tokens_listed, self.variation = _MOST_LISTED, Variation()
        self.thinks = self.opens_thought = self.left_out_carried = False
        self._not_carried: frozenset[str] = frozenset()
        self._accepted: dict[str, Any] = {}  # fields of requests that worked; of n, the largest
        self._turned_down: dict[str, tuple[Any, str]] = {}  # a chosen value, and the complaint
        self._server: str | None = None
        self._reseeded = self._takes_one_cut = self._choices_vary = self.shares_seed = False
        self._lock = threading.Lock()

    def request(
        self,
        chat: Sequence[Message],
        sampling: Sampling,
        start: int,
        count: int,
        retry: int = 0,
        tools: Mapping[str, Any] | None = None,
    ) -> tuple[str, dict[str, Any]]:
        """Return the route and body that ask for as many of the samples as one request may."""
        bare, chosen = [*map(without_carried, chat)], self._chosen(sampling)
        for name, (value, complaint) in [*self._turned_down.items()]:
            if chosen.get(name) == value:
                raise UnsupportedError(complaint, name)
        body: dict[str, Any] = {"model": self._model}
        if sampling.chat:
            # Left unsaid, top_logprobs is 20 on llama-server, which is slow.
            route, body["messages"] = "/chat/completions", [turn._asdict() for turn in chat]
            optional: dict[str, Any] = {"logprobs": True, "top_logprobs": 1}
        elif tools or type(bare[0]) is not Message:
            field = "tools" if tools else "messages"
            raise NotTakenError("tools and images need the chat template on", field)
        elif len(chat) == 1:
            route, body["prompt"], optional = "/completions", chat[0].content, {"logprobs": 1}
        else:
            raise InputError("a prompt of several chat messages needs the chat template on")
        if sampling.max_tokens < UNLIMITED:
            body[self._length_field] = sampling.max_tokens + self.room(sampling)
        is_routed = _is_routed(chosen)
        # Some models refuse any n, even 1; vLLM refuses more than 1 at temperature 0.
        if (
            (choices := min(count, self._most_choices)) > 1
            and sampling.temperature > 0
            and not is_routed
        ):
            body["n"] = choices
        turns = [turn._asdict() for turn in bare]
        optional |= NEUTRAL | _UNCUT | {"seed": request_seed(sampling.seed, turns, start, retry)}
        if sampling.stop and not self.room(sampling):  # a server would end the thought at it
            optional["stop"] = list(sampling.stop)
        if sampling.thinking is False and "chat_template_kwargs" in chosen:
            optional["reasoning_effort"] = "none"  # Ollama's switch
        if self._takes_one_cut:
            del optional["temperature" if "top_p" in chosen else "top_p"]
        kept = {n: v for n, v in optional.items() if n not in self._left_out and not is_routed}
        body = without_carried_fields(body | kept | dict(tools or {}), self._not_carried) | chosen
        unwanted = [name for name, value in extra_fields(sampling).items() if value is None]
        return route, {name: value for name, value in body.items() if name not in unwanted}

    def room(self, sampling: Sampling) -> int:
        """Return the tokens that are allowed for thinking."""
        if not (self.thinks or sampling.thinks or sampling.thinking_tokens):
            return 0
        is_lowered = sampling.thinking_tokens is None and self._most_room is not None
        return (self._most_room or 0) if is_lowered else sampling.room_to_think

    @property
    def lists_tokens(self) -> bool:
        """Whether asking for the likeliest tokens may work."""
        return not {"logprobs", "top_logprobs"} & self._left_out

    def choices_a_request(self, sampling: Sampling) -> int | None:
        """Return how many samples one request gives, or None until a request has worked."""
        if _is_routed(self._chosen(sampling)):
            return 1
        is_known = self._server is not None or self._most_choices == 1
        return (self._most_choices if sampling.temperature else 1) if is_known else None

    def must_try_alone(self, chat: Sequence[Message]) -> bool:
        """Return whether to ask for one sample first, as the prompt may be too long.

        llama-server aborts when a prompt that exceeds its context asks for several choices.
        """
        size = sum(len(turn.content.encode("utf-8", "replace")) for turn in chat)
        may_abort = not self._is_strict and self._server in (None, "llama-server")
        return may_abort and size > _SURELY_FITS

    def adapt(self, refusal: RefusedError, body: Mapping[str, Any], sampling: Sampling) -> bool:
        """Learn from a refusal that names its cause. Return whether to send another request."""
        said = f"{refusal.parameter or ''} {refusal.message}"
        if refusal.lacks_images:
            raise NotTakenError(f"this endpoint takes no images: {refusal.message}", "messages")
        if refusal.status in (400, 422) and _UNKNOWN_FIELD.search(said):
            unknown = CARRIED.intersection(re.findall(r"\w+", said))
            if without_carried_fields(body, unknown) != body:
                self._not_carried |= unknown
                return True
        if "tools" in body and _LACKS_TOOLS.search(refusal.message):
            field = "tool_choice" if "tool_choice" in said else "tools"
            raise NotTakenError(f"this endpoint does not take `{field}`: {refusal.message}", field)
        if refusal.lacks_provider and (
            ours := sorted(self._chosen(sampling).keys() - {"provider"})
        ):
            said = f"no provider of this model takes your {' and '.join(ours)}: {refusal.message}"
            raise UnsupportedError(said, "temperature" if "temperature" in ours else ours[0])
        if refusal.status not in (400, 422) and not refusal.is_about_logprobs:
            return False
        limit: int = body.get("max_tokens", body.get("max_completion_tokens", 0))
        room = limit - sampling.max_tokens
        if refusal.is_out_of_tokens:
            self.thinks = True
            return self.room(sampling) > room >= 0
        if _ABOUT_LENGTH.search(refusal.message):
            if sampling.thinking_tokens is not None or room <= _LEAST_ROOM:
                return False
            self._most_room = room // 2
            return True
        with self._lock:
            return self._adapt(refusal, said, body, self._chosen(sampling))

    def _adapt(
        self, refusal: RefusedError, said: str, body: Mapping[str, Any], chosen: Mapping[str, Any]
    ) -> bool:
        words = {_spelling(word) for word in re.findall(r"\w+", said)}
        named = {name for name in body if _spelling(name) in words}
        cuts = {"temperature", "top_p"}
        if cuts <= named and _NOT_BOTH.search(said) and not cuts <= chosen.keys():
            self._takes_one_cut = True
            return True
        named = {n for n in body if _spelling(n) == _spelling(refusal.parameter or "")} or named
        # A complaint may quote the whole request, but what worked before is not its cause.
        named -= {n for n, value in self._accepted.items() if chosen.get(n, value) == value}
        about_choices = refusal.parameter == "n" or _ABOUT_CHOICES.search(said)
        if about_choices and body.get("n", 1) > self._accepted.get("n", 1):
            self._most_choices = min(self._most_choices, body["n"] // 2)
            return True
        if "max_tokens" in named and re.search("support|unknown|max_completion", said, re.I):
            self._length_field = "max_completion_tokens"
            return True
        if re.search("logprob", said, re.I):
            if body.get("top_logprobs", 0) > _FEWEST_LISTED:
                self.tokens_listed = _FEWEST_LISTED
                return True
            named |= {"logprobs", "top_logprobs"} & (body.keys() - self._accepted.keys())
        # Ours go first: what the user chose may be named only as what they clash with.
        if spare := named & _OPTIONAL - chosen.keys():
            self._left_out |= spare
            return True
        if needed := sorted(named & chosen.keys()):
            complaint = (
                f"this endpoint does not take your {' and '.join(needed)}: {refusal.message}"
            )
            if len(needed) == 1:
                self._turned_down[needed[0]] = chosen[needed[0]], complaint
            raise UnsupportedError(complaint, needed[0])
        return False

    def _chosen(self, sampling: Sampling) -> dict[str, Any]:
        return chosen_fields(sampling, self._host, is_strict=self._is_strict)

    def plainer(self, body: Mapping[str, Any], sampling: Sampling) -> dict[str, Any] | None:
        """Return the request without our non-standard fields, or None if those have worked."""
        unusual = (_UNCUT.keys() & body.keys()) - self._chosen(sampling).keys()
        if unusual <= self._accepted.keys():
            return None
        return {name: value for name, value in body.items() if name not in unusual}

    def learn(
        self, body: Mapping[str, Any], choices: int, server: str | None, *, retry: int
    ) -> None:
        """Learn from a request that worked."""
        with self._lock:
            self._server = server or "unknown"
            self._left_out |= set() if _is_routed(body) else _UNCUT.keys() - body.keys()
            self._accepted |= {**body, "n": max(body.get("n", 1), self._accepted.get("n", 1))}
            self._reseeded |= retry > 0
            if choices < body.get("n", 1):
                self._most_choices = min(self._most_choices, choices)

    def independent(self, samples: Sequence[Sample], server: str | None) -> Sequence[Sample]:
        """Keep only one sample if the server, like a deterministic SGLang, gave all one seed."""
        if len({(sample.text, sample.tool_calls) for sample in samples}) > 1:
            self._choices_vary = True
        elif server == "sglang" and len(samples) > 1 and not self._choices_vary:
            self.shares_seed = True
            return samples[:1]
        return samples

    def caveats(self, sampling: Sampling) -> tuple[str, ...]:
        """Return the ways in which the samples so far may depart from what was asked."""
        if self._server is None:
            return ()
        found = []
        if self._server == "ollama":
            found.append("Ollama cuts to its own top_k, which only its Modelfile can switch off")
        elif self._server not in _OBEY_UNCUT or {"top_k", "min_p", "top_p"} & self._left_out:
            found.append("the server may cut the distribution by defaults of its own")
        if sampling.top_k is not None and self._server not in _OBEY_UNCUT:
            found.append("the server may have ignored top_k")
        if "temperature" in self._left_out:
            found.append("the server takes no temperature and used its own")
        if self.thinks and sampling.thinks is False:
            found.append("the model thought, though it was told not to")
        is_routed = _is_routed(self._accepted)
        if "seed" in self._left_out or self._host == ANTHROPIC_HOST or is_routed:
            found.append("the server takes no seed, so these samples cannot be drawn again")
        if self._not_carried or self.left_out_carried:
            names = ", ".join(sorted(self._not_carried)) or "reasoning, cache marks or `is_error`"
            found.append(f"the server refused a chat's {names}, so it was sent without them")
        if self._reseeded:
            found.append("some requests were redrawn because a sample was not valid UTF-8")
        return tuple(found)


def chosen_fields(sampling: Sampling, host: str, *, is_strict: bool) -> dict[str, Any]:
    """Return the request fields for the settings that the user chose, as this host spells them."""
    chosen = {name: getattr(sampling, name) for name in ("temperature", "top_p", "top_k")}
    chosen["response_format"] = json.loads(sampling.response_format or "null")
    chosen |= _thinking(sampling, host, is_strict=is_strict) | extra_fields(sampling)
    kept = {name: v for name, v in chosen.items() if v not in (None, NEUTRAL.get(name))}
    if host == ANTHROPIC_HOST:
        ignored = {"response_format", "reasoning_effort"} & kept.keys()
        if ignored := ignored | ({"temperature"} if sampling.temperature > 1 else set()):
            raise UnsupportedError(
                f"Anthropic's OpenAI route would not apply your `{min(ignored)}`; leave it out",
                min(ignored),
            )
    if host == DEEPSEEK_HOST and kept.get("thinking") != {"type": "disabled"}:
        for name in sorted({"temperature", "top_p"} & kept.keys()):
            raise UnsupportedError(
                f"DeepSeek ignores `{name}` while it thinks; leave it out, or turn `thinking` off",
                name,
            )
    if host.endswith(OPENROUTER_HOST) and kept.keys() & _ROUTED_BY:
        # OpenRouter would otherwise pick a provider that ignores them.
        kept["provider"] = {"require_parameters": True, **kept.get("provider", {})}
    return kept


def extra_fields(sampling: Sampling) -> dict[str, Any]:
    """Return the fields of `extra_body`. A field that is None is to be left out of requests."""
    extra = dict(json.loads(sampling.extra_body or "{}"))
    if not extra.get("logprobs", True):
        extra |= {"logprobs": None, "top_logprobs": None}
    return extra


def without_carried_fields(body: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Return the request with none of `names` left in its messages and tools."""
    body = without_marks(body) if "cache_control" in names else dict(body)
    if names and "messages" in body:
        turns = map(FullMessage.of, body["messages"])
        body["messages"] = [without_carried(turn, names)._asdict() for turn in turns]
    return body


def _thinking(sampling: Sampling, host: str, *, is_strict: bool) -> dict[str, Any]:
    """Return the fields that turn thinking on or off at this kind of server."""
    effort, thinking = sampling.reasoning_effort, sampling.thinking
    if effort is None and thinking is None:
        return {}
    if host.endswith(OPENROUTER_HOST):
        return {"reasoning": {"effort": effort} if effort else {"enabled": thinking}}
    if host == DEEPSEEK_HOST:
        switch = {"thinking": {"type": "enabled" if sampling.thinks else "disabled"}}
        return switch | ({"reasoning_effort": effort} if effort and sampling.thinks else {})
    if host == ANTHROPIC_HOST and sampling.thinks is False:
        return {"thinking": {"type": "disabled"}}
    if effort or is_strict:
        return {"reasoning_effort": effort or ("medium" if thinking else "none")}
    return {"chat_template_kwargs": {"enable_thinking": thinking}}


def _is_routed(fields: Mapping[str, Any]) -> bool:
    """Return whether OpenRouter must skip every provider that lacks one of the request's fields."""
    provider = fields.get("provider")
    return isinstance(provider, Mapping) and bool(provider.get("require_parameters"))


def _spelling(name: str) -> str:
    """Normalise a field's name, because xAI refers to presence_penalty as presencePenalty."""
    return name.replace("_", "").lower()
