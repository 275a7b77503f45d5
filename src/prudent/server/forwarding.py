"""Passing a request through to the upstream, and its reply back with the verdict added."""

import asyncio
import json
import math
import re
import threading
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import Response

from prudent.beliefs.belief import Belief
from prudent.beliefs.completions import id_of, said_in
from prudent.beliefs.usage import stated_tokens
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.scope import AbandonedError, Scope, current_scope
from prudent.core.settings.sampling import UNLIMITED
from prudent.policy.answer import Answer, why_uncertified
from prudent.policy.check import sample_limit
from prudent.policy.pipeline import Pipeline
from prudent.policy.recording import traced
from prudent.server.choosing import described
from prudent.server.guards import fault_for, invalid, log_upstream_failure, too_late
from prudent.server.protocols import chat, responses
from prudent.server.protocols.asking import ChatRequest, demands_a_call, require_few_samples
from prudent.server.protocols.forwarded import (
    ForwardedRequest,
    ForwardedResponsesRequest,
    require_no_local_file,
)
from prudent.server.protocols.streams import ChatStream, ResponsesStream, events_in
from prudent.server.queueing import Queue, unless_caller_leaves
from prudent.server.schemas import Body, Forwarded
from prudent.server.service import Service
from prudent.server.upstream import Upstream, reply_headers, upstream_fault
from prudent.server.verdicts import (
    Judged,
    choices_in,
    judge,
    remove_other_samples,
    remove_quotations,
    unjudged,
    withheld_text,
)

Output = Response | dict[str, str] | bytes
"""A whole response; or a stream's headers, and then its bytes."""

# These routes give no reply that a threshold should judge, and manage no files, keys or models.
RELAYED_ROUTES = {
    "POST": (
        *("/embeddings", "/moderations", "/rerank", "/images/generations", "/images/edits"),
        *("/audio/speech", "/audio/transcriptions", "/audio/translations"),
        *("/responses/input_tokens", "/responses/compact", "/responses/{id}/cancel"),
    ),
    "GET": ("/responses/{id}", "/responses/{id}/input_items"),
    "DELETE": ("/responses/{id}",),
}
# With no dot, percent sign or question mark, a path cannot leave the upstream's base URL.
_PLAIN_PATH = re.compile(r"[\w/=-]+", re.ASCII)


class Forwarder:
    """Serves the chat and Responses routes when the server passes through."""

    def __init__(self, service: Service) -> None:
        serving, spec = service.serving, cast(ModelSpec, service.running.pipeline.model)
        self.service, self.upstream = service, Upstream(spec, serving.deadline)
        # A stream mostly waits, so it gets a thread at once. Only samples wait their turn.
        self.queue = Queue(serving.active + serving.queue, 0)
        self.withheld = responses.Recent()

    async def chat(self, body: Forwarded, request: Request) -> Response:
        """OpenAI's chat route. The reply is the upstream's own, with the field `prudent` added."""
        asked = ForwardedRequest(await request.json(), body, self.service.running.model)
        return await self._pass_through(asked, ChatStream(), request)

    async def respond(self, body: Forwarded, request: Request) -> Response:
        """OpenAI's Responses API, passed through in the same way."""
        given = responses.with_withheld_turns(await request.json(), self.withheld)
        asked = ForwardedResponsesRequest(given, body, self.service.running.model)
        return await self._pass_through(asked, ResponsesStream(), request)

    async def relay(self, request: Request) -> Response:
        """Pass on a request to one of `RELAYED_ROUTES`, and add nothing to its reply."""
        route, body = request.scope["path"].removeprefix("/v1"), await request.body()
        if not _PLAIN_PATH.fullmatch(route):
            raise invalid("an id may hold only letters, digits, _, - and =")
        with suppress(ValueError, RecursionError):  # such as a form with a file
            require_no_local_file(json.loads(body))
        return await self._stream(self._relayed(request, route, body), ResponsesStream(), request)

    async def _pass_through(
        self, asked: ForwardedRequest, stream: ChatStream, request: Request
    ) -> Response:
        return await self._stream(_Exchange(self, asked, request).outputs(stream), stream, request)

    def _relayed(self, request: Request, route: str, body: bytes) -> Iterator[Output]:
        upstream = self.upstream.serving(request)
        sent_type = request.headers.get("content-type", "application/json")
        response = upstream.send(request.method, route, body, sent_type)
        kind, headers = response.headers.get("content-type", ""), reply_headers(response)
        if response.status // 100 != 2:
            yield upstream.error_response(response, route)
        elif kind.startswith("text/event-stream"):
            yield headers
            yield from (event.raw for event in events_in(upstream.pieces(response)))
        else:
            yield Response(
                b"".join(upstream.pieces(response)), response.status, headers, kind or None
            )

    async def _stream(
        self, source: Iterator[Output], stream: ChatStream, request: Request
    ) -> Response:
        """Run `source` on a worker's thread, and send the caller what it yields."""
        loop, outputs = asyncio.get_running_loop(), asyncio.Queue[Output | None]()

        def put(output: Output | None) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(outputs.put_nowait, output)

        def work() -> None:
            has_begun = False
            try:
                for output in source:
                    put(output)
                    has_begun = True
            except Exception as error:
                fault = fault_for(error)
                put(stream.error(fault).raw if has_begun else fault.response())
            finally:
                put(None)

        async def rest() -> AsyncIterator[Any]:
            try:
                while True:
                    try:
                        async with asyncio.timeout(chat.KEEP_ALIVE):
                            output = await outputs.get()
                    except TimeoutError:
                        output = b": keep-alive\n\n"
                    if output is None:
                        return
                    yield output
            finally:
                pending.end()

        pending = self.queue.start(work, math.inf)
        first = await unless_caller_leaves(request, outputs.get(), pending)
        return first if isinstance(first, Response) else chat.streamed(rest(), first)  # type: ignore[arg-type]


class _Exchange:
    """One request and its reply. Everything after the constructor runs on a worker's thread."""

    def __init__(self, forwarder: Forwarder, asked: ForwardedRequest, request: Request) -> None:
        self._forwarder, self._service, self._asked = forwarder, forwarder.service, asked
        serving, extras = self._service.serving, asked.extras
        require_few_samples(extras, serving)
        if extras.reuse and asked.body.get("stream"):
            raise invalid("a reused reply cannot be streamed", "stream")
        if serving.token_limit:
            asked.limit_length(serving.token_limit, forwarder.upstream.url)
        changes: Body = {} if extras.threshold is None else {"threshold": extras.threshold or None}
        changes |= {"claims": True, "early_stop": False} if extras.claims else {}
        self._running = self._service.running
        served = self._running.pipeline
        policy = served.policy.replace(**changes | sample_limit(served.policy, extras.n))
        self._pipeline: Pipeline = replace(served, policy=policy, first_n=None)
        self._may_withhold = policy.may_withhold and not serving.shadow
        self._upstream = forwarder.upstream.serving(request)
        self._is_chat = not isinstance(asked, ForwardedResponsesRequest)

    def outputs(self, stream: ChatStream) -> Iterator[Output]:
        asked, upstream = self._asked, self._upstream
        if name := asked.extras.reuse:
            yield self._whole(*self._service.drawn.find(name, asked.body))
            return
        response = upstream.send("POST", asked.route, json.dumps(asked.body).encode())
        if response.status // 100 != 2:
            yield upstream.error_response(response, asked.route)
            return
        pieces, headers = upstream.pieces(response), reply_headers(response)
        first = next(pieces, b"")
        if asked.body.get("stream") and not first.lstrip().startswith(b"{"):
            yield headers
            yield from self._streamed(stream, chain([first], pieces))
        else:
            whole = self._whole(_parsed(first + b"".join(pieces)))
            whole.headers.update(headers)
            yield whole

    def _whole(self, reply: Body, drawn: Belief | None = None) -> Response:
        if reply.get("error"):  # some servers fail with the status 200
            log_upstream_failure("the upstream reported an error")
            return _json({"error": reply["error"]} if self._may_withhold else reply, {})
        verdict, replacement = self._conclude(reply, drawn)
        if replacement is None:
            whole = reply | {"prudent": verdict}
        else:
            whole = chat.completion(replacement) if self._is_chat else self._response(replacement)
        return _json(whole, chat.verdict_headers(verdict))

    def _streamed(self, stream: ChatStream, pieces: Iterator[bytes]) -> Iterator[bytes]:
        passing: Any = (event.raw for event in stream.passing(events_in(pieces)))
        if self._may_withhold:
            passing = list(passing)
        else:
            yield from passing
        if stream.failure:
            log_upstream_failure("the upstream reported an error within a stream")
            yield from (event.raw for event in stream.failing(bare=self._may_withhold))
            return
        if stream.reply is None:
            raise upstream_fault("the upstream's stream ended before its reply did")
        verdict, replacement = self._conclude(stream.reply, None)
        if replacement is None:
            yield b"".join([*passing, *(event.raw for event in stream.ending(verdict))])
        elif self._is_chat:
            yield chat.whole_stream(replacement, self._asked.body.get("stream_options")).encode()
        else:
            yield responses.whole_stream(self._response(replacement)).encode()

    def _conclude(self, reply: Body, drawn: Belief | None) -> tuple[Body, chat.Reply | None]:
        """Return the verdict, and what is sent in place of the reply if that is withheld."""
        service, asked = self._service, self._asked
        stated = (None if asked.extras.reuse else stated_tokens(reply.get("usage"))) or (0, 0)
        usage = Counter(prompt_tokens=stated[0], completion_tokens=stated[1])
        service.metrics.count_tokens(usage)
        with traced(id_of(reply)) as record:
            try:
                with self._deadline():
                    judged = judge(self._pipeline, self._upstream, asked, reply, drawn)
            except Exception as error:
                judged = unjudged(self._pipeline, asked, reply, str(fault_for(error)))
            service.require_certifiable(why_uncertified(judged.weakest))
            record(answer := self._logged(judged, reply), judged.pipeline.policy)
        is_new = bool(answer.signals) and not asked.extras.reuse
        answer = service.watched(answer, self._running, is_new=is_new)
        verdict = described(answer, judged.pipeline.policy)
        verdict.pop("drop_below", None)
        is_withheld = self._may_withhold and answer.abstained and not answer.refused
        verdict |= {"withheld": is_withheld, "fallback": None, "shadow": service.serving.shadow}
        if answer.abstained and not (is_withheld or answer.refused):  # it goes out in shadow
            verdict["certified"] = False
        if len(judged.answers) > 1:
            verdict["choices"] = [one.confidence for one in judged.answers]
        service.finish(verdict, answer, judged.pipeline if asked.extras.samples else None)
        if asked.extras.samples:
            kept = reply, answer.belief if answer.belief.samples else None
            verdict["samples_id"] = asked.extras.reuse or service.drawn.keep(asked.body, kept)
        else:
            remove_other_samples(verdict)
        replacement = self._replacement(reply, judged, verdict, usage) if is_withheld else None
        service.count_outcome(verdict)
        return verdict, replacement

    def _logged(self, judged: Judged, reply: Body) -> Answer:
        """Log the choice that speaks for the whole reply, unless there is none to label."""
        answer, service, asked = judged.weakest, self._service, self._asked
        if asked.extras.reuse or not (service.serving.log or service.serving.log_prompts):
            return answer
        with suppress(InputError):
            own = choices_in(asked, reply)[judged.answers.index(answer)]
            belief = answer.belief if answer.belief.prompt else asked.belief()  # if not judged
            more = {"max_tokens": asked.length} if asked.length else {}
            more |= given if isinstance(given := asked.body.get("metadata"), dict) else {}
            answer = replace(answer, belief=replace(belief, extra={**more, **belief.extra}))
            if said_in(own).strip():
                return service.logged(answer, own, judged.pipeline.policy, id_of(reply))
        return answer

    def _replacement(
        self, reply: Body, judged: Judged, verdict: Body, usage: Counter[str]
    ) -> chat.Reply:
        asked, service = self._asked, self._service
        refusal = next((answer.text for answer in judged.answers if answer.refused), None)
        verdict["text"] = text = refusal or withheld_text(judged.pipeline, judged.weakest)
        if not asked.extras.samples:
            remove_quotations(verdict)
        if service.fallback and not refusal and not asked.why_not_repeatable(reply):
            try:
                with self._deadline():
                    if found := service.fallback_reply(self._for_fallback(), verdict, usage):
                        return found
            except Exception as error:
                verdict["notes"].append(f"the fallback failed: {fault_for(error)}")
        is_for_a_program = asked.response_format or demands_a_call(asked.body)
        message = {"refusal" if is_for_a_program else "content": text}
        return chat.Reply(str(reply.get("model") or asked.model), message, "stop", usage, verdict)

    def _for_fallback(self) -> ChatRequest:
        asked = self._asked
        if asked.body.get("previous_response_id"):
            raise invalid("it cannot read the upstream's stored turns")
        policy = self._pipeline.policy.replace(response_format=asked.response_format)
        return ChatRequest(
            asked.belief(), policy, True, None, min(asked.length or UNLIMITED, UNLIMITED)
        )

    def _response(self, replacement: chat.Reply) -> Body:
        return responses.in_place_of(self._asked, replacement, self._forwarder.withheld)

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        """Stop the work within at the deadline, but keep the caller's request alive."""
        seconds = self._service.seconds_for(self._asked.extras)
        outer, inner = current_scope(), Scope()
        timer = threading.Timer(seconds, inner.abandon)
        timer.start()
        try:
            with (
                outer.interrupted_by(inner.abandon),
                inner.entered(),
                self._service.working_for(self._asked.body),
            ):
                yield
        except AbandonedError:
            outer.check()
            raise too_late(seconds) from None
        finally:
            timer.cancel()


def _parsed(text: bytes) -> Body:
    with suppress(ValueError, RecursionError):
        if isinstance(reply := json.loads(text), dict):
            return reply
    raise upstream_fault("the upstream's reply is not a JSON object")


def _json(body: Body, headers: dict[str, str]) -> Response:
    """Return an upstream's reply, which unlike ours may hold -Infinity and must keep it."""
    return Response(json.dumps(body), 200, headers, "application/json")
