"""A request that is passed through: what is sent, how it is sampled, and what the judge reads."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from prudent.beliefs.belief import Belief, context_from, passages_in
from prudent.beliefs.completions import (
    CALL_ITEMS,
    RESULT_ITEMS,
    completion_of,
    messages_of,
    tool_run_for,
)
from prudent.beliefs.messages import TOOL_FIELDS, provider_tool_in, tool_fields
from prudent.core.errors import InputError
from prudent.models.remote.dialect import OPENAI_HOSTS
from prudent.policy.draw import quotes_context
from prudent.server.guards import unsupported
from prudent.server.schemas import Body, Forwarded

_LENGTHS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_TURN_FIELDS = ("role", "content", "tool_calls", "function_call", "tool_call_id", "refusal")
_READ_ITEMS = ("message", *CALL_ITEMS, *RESULT_ITEMS)
# These can make decoding greedy or repeatable. Servers also take them nested, and in camel case.
_DECODING = re.compile(
    r"(random_?)?seed|temp(erature)?|dynatemp_\w+|top_?[kpa]|top_n_sigma|(min|typical)_?p|tfs_?z"
    r"|mirostat\w*|samplers?|greed\w*|use_beam_search|best_of|num_beams",
    re.I,
)
_USERS_DATA = ("metadata", "response_format", "text", "json_schema", "guided_json", "schema")
_NOT_FOR_SAMPLES = ("n", "stream", "stream_options", "logprobs", "top_logprobs", "include")


class ForwardedRequest:
    """A request to the chat route.

    Attributes:
        body: What the upstream is sent.
        lacks: The fields for sampling that this route does not have.
    """

    route, lacks = "/chat/completions", frozenset[str]()
    _turns_field, _text_part = "messages", "text"

    def __init__(self, body: Body, own: Forwarded, served_model: str) -> None:
        self.extras = own.prudent
        self.model = served_model if own.model in (None, "prudent") else str(own.model)
        self.body = {n: v for n, v in body.items() if n != "prudent"} | {"model": self.model}
        context = self.extras.context
        # Some upstreams have a field `context` of their own, which holds options or tokens.
        is_ours = isinstance(own.context, str | None) or passages_in(own.context) is not None
        if context is None and is_ours:
            context = self.body.pop("context", None)
        self.context = None if context is None else context_from(context)
        self.has_own_length = self.length is not None
        self._as_asked = dict(self.body)
        require_no_local_file(body.get(self._turns_field))
        if self.context and not self._quotes_context():
            self.body[self._turns_field] = _with_context(
                self.turns(), self.context, self._text_part
            )

    @property
    def length(self) -> int | None:
        """The caller's limit on the reply's tokens. llama-server takes -1 for none."""
        given = (self.body.get(name) for name in _LENGTHS)
        return min((n for n in given if isinstance(n, int) and n > 0), default=None)

    @property
    def response_format(self) -> Body | None:
        wanted = self.body.get("response_format")
        return wanted if isinstance(wanted, dict) and wanted.get("type") != "text" else None

    def limit_length(self, tokens: int, url: str) -> None:
        if self.length is None or self.length > tokens:
            names = [name for name in _LENGTHS if self.body.get(name) is not None]
            self.has_own_length = False
            self.body |= dict.fromkeys(names or [self._length_field(url)], tokens)

    def turns(self) -> list[Any]:
        turns = self._as_asked.get(self._turns_field)
        return turns if isinstance(turns, list) else []

    def belief(self) -> Belief:
        """Return what the judge reads. Fields and items that it does not know are left out."""
        tools: Body = {}
        with suppress(InputError):  # calls can be compared without their schemas
            tools = tool_fields(*map(self.body.get, TOOL_FIELDS))
        return Belief(self._messages(), context=self.context, extra=tools)

    def why_not_repeatable(self, reply: Body) -> str | None:
        """Return why this request must not be sent a second time, or None if it may."""
        if tool := provider_tool_in(self.body) or tool_run_for(reply):
            return f"the upstream runs a tool itself ({tool[:60]}), and would run it again"
        if any(
            isinstance(t, dict) and t.get("type") == "mcp_approval_response" for t in self.turns()
        ):
            return "the request approves a tool that the upstream runs, and would run it again"
        for name in ("conversation", "background", "prompt"):  # a stored prompt may hold tools
            if self.body.get(name):
                return f"a request with `{name}` may have side effects at the upstream"
        return None

    def why_not_comparable(self) -> str | None:
        kinds = self.body.get("modalities")
        if self.body.get("audio") or (isinstance(kinds, list) and kinds not in ([], ["text"])):
            return "the request asks for audio or images, which cannot be compared"
        return None

    def for_samples(self, drawing: Mapping[str, Any], url: str) -> Body:
        """Return the caller's request, with its decoding settings replaced by `drawing`'s."""
        asking = ("model", "messages", *TOOL_FIELDS, *_LENGTHS)
        body = {name: value for name, value in drawing.items() if name not in asking}
        routing = self.body.get("provider")
        if isinstance(routing, dict) and routing.get("require_parameters"):
            # OpenRouter would skip every provider that lacks one of our optional fields.
            body = {name: value for name, value in body.items() if name == "temperature"}
        if length := next(filter(None, map(drawing.get, _LENGTHS)), None):
            body[self._length_field(url)] = length
        body |= {n: v for n, v in _without_decoding(self.body).items() if n not in _NOT_FOR_SAMPLES}
        if body.get("store") and "messages" in body:
            body.pop("metadata", None)  # OpenAI takes it only on a chat that it stores
        return body | ({"store": False} if "store" in body or self._stores_by_default(url) else {})

    def as_completion(self, reply: Any) -> Any:
        return reply

    def _messages(self) -> list[Body]:
        turns = (turn for turn in self.turns() if isinstance(turn, dict))
        return [{"content": ""} | {n: t[n] for n in _TURN_FIELDS if t.get(n)} for t in turns]

    def _quotes_context(self) -> bool:
        try:
            return quotes_context(self.belief())
        except InputError:
            return False

    def _length_field(self, url: str) -> str:
        return "max_completion_tokens" if _is_openai(url) else "max_tokens"

    def _stores_by_default(self, url: str) -> bool:
        return _is_openai(url)


class ForwardedResponsesRequest(ForwardedRequest):
    """A request to the Responses route."""

    route, lacks = "/responses", frozenset(("n", "seed", "logprobs", "top_logprobs"))
    _turns_field, _text_part = "input", "input_text"

    @property
    def response_format(self) -> Body | None:
        text = self.body.get("text")
        wanted = text.get("format") if isinstance(text, dict) else None
        if not isinstance(wanted, dict) or wanted.get("type") == "text":
            return None
        return {"type": wanted.get("type"), "json_schema": wanted}

    def turns(self) -> list[Any]:
        return input_items(self._as_asked.get("input"))

    def as_completion(self, reply: Any) -> Any:
        if not isinstance(reply, dict):
            raise InputError("the reply is not a response")
        return completion_of(reply) | {"usage": reply.get("usage")}

    def _messages(self) -> list[Body]:
        items = (item for item in self.turns() if isinstance(item, dict))
        read = [item for item in items if "role" in item or item.get("type") in _READ_ITEMS]
        return messages_of({"instructions": self.body.get("instructions"), "input": read})

    def _length_field(self, url: str) -> str:
        return "max_output_tokens"

    def _stores_by_default(self, url: str) -> bool:
        return True


def input_items(given: object) -> list[Any]:
    """Return the `input` of a Responses request as a list of items."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return given if isinstance(given, list) else []


def require_no_local_file(value: object, name: str = "", depth: int = 6) -> None:
    """Refuse a `file:` URL, which would make the upstream read its own disk for a caller."""
    if isinstance(value, str) and name.endswith("url") and value.lstrip()[:5].lower() == "file:":
        raise unsupported("messages", "a URL may not start with file:")
    if isinstance(value, dict | list) and depth:
        for key, inner in value.items() if isinstance(value, dict) else (("", v) for v in value):
            require_no_local_file(inner, key, depth - 1)


def _is_openai(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith(OPENAI_HOSTS)


def _without_decoding(fields: Body) -> Body:
    """Return the fields without decoding settings. A schema's property of that name stays."""
    return {
        name: _without_decoding(v) if isinstance(v, dict) and name not in _USERS_DATA else v
        for name, v in fields.items()
        if isinstance(v, dict) or not _DECODING.fullmatch(name)
    } | ({"do_sample": True} if "do_sample" in fields else {})


def _with_context(turns: list[Any], context: str, text_part: str) -> list[Any]:
    """Put the context before the text of the user's last turn, and change nothing else."""
    asked = [i for i, t in enumerate(turns) if isinstance(t, dict) and t.get("role") == "user"]
    if not asked:
        raise InputError("the request has no user message to take the context")
    turn = turns[asked[-1]]
    content = turn.get("content") or ""
    if isinstance(content, list):
        content = [{"type": text_part, "text": f"{context}\n\n"}, *content]
    else:
        content = f"{context}\n\n{content}"
    return [*turns[: asked[-1]], turn | {"content": content}, *turns[asked[-1] + 1 :]]
