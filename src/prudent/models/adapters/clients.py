"""Sending requests through a user's own OpenAI, Anthropic or LiteLLM client."""

import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from inspect import iscoroutinefunction
from itertools import product
from typing import Any
from urllib.parse import unquote, urlsplit

from prudent.beliefs.messages import require_no_provider_tool
from prudent.beliefs.replies import plain
from prudent.beliefs.usage import stated_tokens
from prudent.core.errors import InputError, ModelError, PrudentError
from prudent.core.identity import ModelSpec
from prudent.core.loops import awaited, callers_loop
from prudent.models.adapters.safeguards import blank_keys, describe_error, secrets_among, secrets_of
from prudent.models.protocol import SAMPLERS, NotTakenError, UnsupportedError, without_samplers
from prudent.models.remote.transport import PassingError, Transport

# What a partial may hold for the user's own reply, and Prudent sets for its samples.
_SET_BY_PRUDENT = (
    *("model", "messages", "n", "stream", "stream_options", "seed", "temperature", "top_p"),
    *("top_k", "max_tokens", "max_completion_tokens", "logprobs", "top_logprobs"),
)

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.S)
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


def url_of(client: Any) -> str:
    return without_credentials(getattr(client, "base_url", None) or "http://client")


def without_credentials(url: object) -> str:
    """Return a URL without its login and query, which may be secret."""
    parts = urlsplit(str(url))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def deployment_of(client: Any) -> str | None:
    """Return the deployment that an Azure client was made for, if any."""
    return unquote(url_of(client).partition("/deployments/")[2].strip("/")) or None


def is_azure(client: object) -> bool:
    return any("AzureOpenAI" in kind.__name__ for kind in type(client).__mro__)


class ClientTransport(Transport):
    """A transport through OpenAI's client or a similar one, sync or async."""

    def __init__(self, options: ModelSpec, client: Any) -> None:
        self._client = client
        super().__init__(options)

    def _connect(self, options: ModelSpec) -> None:
        self._where_key_is = "your client"
        self._secrets: set[str] = secrets_of(self._client)
        self.is_strict = self.is_strict or is_azure(self._client)
        self._timeout = {} if options.timeout == ModelSpec.timeout else {"timeout": options.timeout}

    def __reduce__(self) -> tuple[Any, ...]:
        raise InputError(
            "a client cannot be sent to a worker, as it holds a key; leave out `workers` and "
            "`ray`, and raise `concurrency`"
        )

    def _exchange(self, route: str, body: Mapping[str, Any]) -> tuple[int, Mapping[str, str], str]:
        try:
            return 200, {}, self._reply(route, body)
        except PrudentError:
            raise
        except Exception as error:
            failure = error
        # Raised out here, so that no error of ours holds theirs, whose request holds the key.
        kinds = " ".join(kind.__name__ for kind in type(failure).__mro__)
        if "Timeout" in kinds:
            raise PassingError("no reply within the client's timeout")
        if isinstance(status := getattr(failure, "status_code", None), int):
            response = getattr(failure, "response", None)
            said = blank_keys(self._complaint(failure), failure, self._secrets)
            return status, getattr(response, "headers", None) or {}, said
        if "Connection" in kinds:
            cause = describe_error(failure.__cause__ or failure, self._secrets)
            raise PassingError(f"the connection failed ({cause})", reached="Connect" not in cause)
        raise ModelError(f"the client raised {describe_error(failure, self._secrets)}")

    def _complaint(self, failure: Exception) -> str:
        body = getattr(failure, "body", None)
        if isinstance(body, dict | list):
            return json.dumps(body, default=str)
        return body if body and isinstance(body, str) else str(failure)

    def _reply(self, route: str, body: Mapping[str, Any]) -> str:
        client = self._client
        if not hasattr(client, "post"):  # a wrapper, which offers only the usual method
            return _as_json(awaited(client.chat.completions.create(**body)))
        options: dict[str, Any] = {"max_retries": 0, **self._timeout}
        if iscoroutinefunction(client.post) and callers_loop.get() is None:
            # It runs on a loop of ours, and a connection is of no use on any other.
            if type(client._client).__name__ == "AsyncHttpxClientWrapper":
                client = client.copy(
                    http_client=_spare_http_client(type(client._client).__module__)
                )
            else:
                options["headers"] = {"Connection": "close"}
        return str(awaited(client.post(route, body=dict(body), cast_to=str, options=options)))


class LiteTransport(ClientTransport):
    """A transport through LiteLLM's module, one of its functions, a partial or a router."""

    is_strict = True

    def _connect(self, options: ModelSpec) -> None:
        super()._connect(options)
        given = self._client
        self._own = dict(given.keywords) if isinstance(given, partial) else {}
        self._client = given.func if isinstance(given, partial) else given
        self._secrets = secrets_among(self._own) | secrets_of(sys.modules["litellm"])
        router = getattr(self._client, "__self__", given)
        listed = [one for one in getattr(router, "model_list", ()) if isinstance(one, Mapping)]
        self._secrets.update(*(secrets_among(one.get("litellm_params", {})) for one in listed))
        named = [one for one in listed if one.get("model_name") == options.name] or listed
        defaults = getattr(router, "default_litellm_params", {})
        # What LiteLLM would add to a request of ours, for each deployment that it may go to.
        own = {name: value for name, value in self._own.items() if name != "model"}
        self._added = [
            {**one.get("litellm_params", {}), **defaults, **own} for one in named or [{}]
        ]
        self._dropped: set[str] = set()

    def _complaint(self, failure: Exception) -> str:
        return str(failure)

    def _reply(self, route: str, body: Mapping[str, Any]) -> str:
        if "messages" not in body:
            raise InputError("LiteLLM is sent chats only; leave `chat` on")
        complete: Callable[..., Any] = self._client
        if not callable(complete):
            complete = complete.acompletion if callers_loop.get() else complete.completion
        own = {name: value for name, value in self._own.items() if name not in _SET_BY_PRUDENT}
        # From a cache, every sample would be the same.
        fresh = {"cache": {"no-cache": True, "no-store": True}, "num_retries": 0, "max_retries": 0}
        self._require_nothing_dropped(body)
        request = own | fresh | self._timeout | dict(body) | self._overrides(body)
        try:
            return _as_json(awaited(complete(**request)))
        except Exception as error:
            if not (unwanted := self._theirs_to_drop(error, body)):
                raise
        self._dropped |= unwanted
        return self._reply(route, body)

    def _overrides(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments that keep LiteLLM from overriding or dropping our settings."""
        for added in self._added:
            require_no_provider_tool(added)
        fixed = {name for added in self._added for name in added if name in SAMPLERS}
        overrides: dict[str, Any] = dict.fromkeys(fixed - body.keys())
        extras = [added.get("extra_body") or {} for added in self._added]
        kept = [{n: v for n, v in without_samplers(e).items() if n not in body} for e in extras]
        if kept != extras:
            if any(extra != kept[0] for extra in kept):
                raise ModelError(
                    "the router's deployments set sampling fields in `extra_body`, and differ in "
                    "its other fields, so Prudent cannot override them; move those fields out of it"
                )
            overrides["extra_body"] = kept[0]
        theirs = {n for added in self._added for n in added.get("additional_drop_params") or ()}
        dropped = sorted(self._dropped | (theirs - {*_chosen_settings_in(body), "top_k"}))
        return overrides | {"drop_params": False, "additional_drop_params": dropped}

    def _require_nothing_dropped(self, body: Mapping[str, Any]) -> None:
        """Refuse a chosen setting that the module-wide `litellm.drop_params` would drop."""
        litellm = sys.modules["litellm"]
        for name, added in (
            product(_chosen_settings_in(body), self._added) if litellm.drop_params else ()
        ):
            model, provider, *_ = litellm.get_llm_provider(
                added.get("model", body["model"]),
                added.get("custom_llm_provider"),
                added.get("api_base"),
            )
            sent = partial(litellm.get_optional_params, model=model, custom_llm_provider=provider)
            if sent(**{name: body[name]}) == sent():
                said = f"{model} does not take your {name}, and `litellm.drop_params` would drop it"
                raise UnsupportedError(said, name)

    def _theirs_to_drop(self, error: Exception, body: Mapping[str, Any]) -> set[str]:
        """Return the user's own arguments that this error refuses and `drop_params` would drop."""
        if type(error).__name__ != "UnsupportedParamsError":
            return set()
        theirs = {name for added in self._added if added.get("drop_params") for name in added}
        named = set(re.findall(r"\w+", str(error).partition("drop")[0])) - {"model"}
        return (theirs & named) - body.keys() - self._dropped


class AnthropicTransport(ClientTransport):
    """A transport that translates requests and replies for Anthropic's client."""

    is_strict = is_translated = True
    lacks = frozenset(
        ("n", "seed", "stop", "logprobs", "top_logprobs", "presence_penalty", "frequency_penalty")
    )

    def _reply(self, route: str, body: Mapping[str, Any]) -> str:
        if "messages" not in body:
            raise InputError("Anthropic's client is sent chats only; leave `chat` on")
        text = super()._reply("/v1/messages", _request(body))
        try:
            message = json.loads(text)
            choice = {
                "message": {"content": message["content"]},
                "finish_reason": message["stop_reason"],
            }
            stated = stated_tokens(message["usage"]) or ()
            usage = dict(zip(("prompt_tokens", "completion_tokens"), stated, strict=True))
        except (ValueError, KeyError, TypeError, AttributeError):
            return text  # whoever reads it says how it is broken
        return json.dumps({"choices": [choice], "model": message.get("model"), "usage": usage})


def _chosen_settings_in(body: Mapping[str, Any]) -> list[str]:
    names = ("temperature", "top_p", "response_format", "reasoning_effort")
    return [name for name in names if body.get(name, 1) != 1]


def _as_json(reply: object) -> str:
    return json.dumps(plain(reply), default=str)


@cache
def _spare_http_client(module: str) -> Any:
    return sys.modules[module].DefaultAsyncHttpxClient()


def _request(body: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a request from OpenAI's chat format to Anthropic's."""
    request = {n: v for n, v in body.items() if n not in ("temperature", "top_p") or v != 1}
    request.setdefault("max_tokens", 16_384)  # Anthropic takes no request without a limit
    turns = request.pop("messages")
    told = [
        _with_cache_mark(_blocks(turn["content"]), turn)
        for turn in turns
        if turn["role"] in ("system", "developer")
    ]
    request["messages"] = _messages([t for t in turns if t["role"] not in ("system", "developer")])
    if system := [block for blocks in told for block in blocks]:
        request["system"] = system
    if "tools" in request:
        request["tools"] = [*map(_tool, request["tools"])]
        choice = _choice(request.pop("tool_choice", "auto"))
        is_single = not request.pop("parallel_tool_calls", True) and choice["type"] != "none"
        request["tool_choice"] = choice | ({"disable_parallel_tool_use": True} if is_single else {})
    output = _format(request.pop("response_format", {"type": "text"}))
    if effort := request.pop("reasoning_effort", None):
        request.setdefault("thinking", {"type": "disabled" if effort == "none" else "adaptive"})
        output |= {} if effort == "none" else {"effort": effort}
    return request | (
        {"output_config": output | request.get("output_config", {})} if output else {}
    )


def _messages(turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Convert turns to Anthropic's format, which wants parallel calls' results in one turn."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        role, blocks = turn["role"], _blocks(turn["content"])
        if role == "tool":
            result = {"type": "tool_result", "tool_use_id": turn.get("tool_call_id")}
            inside = [{n: v for n, v in block.items() if n != "cache_control"} for block in blocks]
            marks = [
                *map(_cache_mark, blocks)
            ]  # Anthropic takes a mark on a result, but not within it
            result |= {"content": inside} | next(filter(None, marks), {})
            role, blocks = "user", [result | ({"is_error": True} if turn.get("is_error") else {})]
        calls = map(_tool_use, turn.get("tool_calls", ()))
        blocks = _with_cache_mark([*turn.get("thinking_blocks", ()), *blocks, *calls], turn)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        else:
            messages.append({"role": role, "content": blocks})
    return messages


def _blocks(content: Any) -> list[dict[str, Any]]:
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    kept = [part for part in parts if part["type"] != "text" or part["text"]]
    return [_image(p["image_url"]["url"]) | _cache_mark(p) if "image_url" in p else p for p in kept]


def _cache_mark(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {"cache_control": fields["cache_control"]} if "cache_control" in fields else {}


def _with_cache_mark(blocks: list[dict[str, Any]], turn: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Move a whole turn's cache mark to its last block."""
    return [*blocks[:-1], blocks[-1] | _cache_mark(turn)] if blocks else []


def _image(url: str) -> dict[str, Any]:
    if held := _DATA_URL.fullmatch(url):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": held[1], "data": held[2]},
        }
    return {"type": "image", "source": {"type": "url", "url": url}}


def _tool_use(call: Mapping[str, Any]) -> dict[str, Any]:
    try:
        given = json.loads(call["function"]["arguments"] or "{}")
    except ValueError:
        raise InputError("an earlier tool call's arguments are not JSON") from None
    return {
        "type": "tool_use",
        "id": call.get("id"),
        "name": call["function"]["name"],
        "input": given,
    } | _cache_mark(call)


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    if "function" not in tool:
        raise NotTakenError("Anthropic takes only functions as `tools`", "tools")
    function = dict(tool["function"])
    schema = function.pop("parameters", {"type": "object"})
    return function | {"input_schema": schema} | _cache_mark(tool)


def _choice(choice: Any) -> dict[str, Any]:
    if isinstance(choice, str):
        return {"type": _CHOICES[choice]}
    if "function" not in choice:
        raise NotTakenError("Anthropic has no such `tool_choice`", "tool_choice")
    return {"type": "tool", "name": choice["function"]["name"]}


def _format(wanted: Mapping[str, Any]) -> dict[str, Any]:
    if wanted.get("type") == "text":
        return {}
    if not (schema := wanted.get("json_schema", {}).get("schema")):
        raise UnsupportedError(
            "Anthropic takes a `response_format` only with a schema", "response_format"
        )
    return {"format": {"type": "json_schema", "schema": schema}}
