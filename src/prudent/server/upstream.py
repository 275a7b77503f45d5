"""The connection to the upstream when passing through, and judging its reply."""

import json
import re
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import parse_qs, urlencode

import urllib3
from starlette.requests import Request
from starlette.responses import Response

from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import reply_in
from prudent.beliefs.usage import Meter
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import UNLIMITED
from prudent.models.remote.dialect import Dialect
from prudent.models.remote.model import RemoteModel
from prudent.models.remote.transport import MAX_REPLY_BYTES, Transport
from prudent.policy.answer import SELF_AGREEMENT, Answer
from prudent.policy.check import check
from prudent.policy.draw import chosen_limit, draw, whole_replies
from prudent.policy.pipeline import Pipeline
from prudent.policy.score import abstention
from prudent.readers.assertions import is_refusal
from prudent.server.guards import FaultError, Json, log_upstream_failure
from prudent.server.protocols.forwarded import Body, ForwardedRequest

Result = TypeVar("Result")

# A caller's credentials, and the account that they belong to, are meant for this server alone.
_CREDENTIAL = re.compile(
    r"auth|cookie|secret|passw|credential|jwt|signature|assertion|csrf|xsrf"
    r"|(?<!idempotency-)key$|token$|^(sig|code|openai-(organization|project))$"
)
# These describe the caller's connection, or could make the upstream take another route.
_NOT_END_TO_END = re.compile(
    r"host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|accept(-encoding)?"
    r"|(content|proxy|sec|cf|remote|x-(forwarded|original|rewrite|http-method|method|envoy))(-.*)?"
    r"|forwarded|via|x-real-ip|origin|referer|user-agent|http2-settings"
)
# An upstream would answer every sample that had one of these from its cache, or refuse it.
_NAMES_ONE_REQUEST = re.compile(r"idempoten|request-id")
_REPLY_HEADERS = ("retry-after", "x-should-retry", "x-request-id", "request-id", "x-ratelimit-")
_NO_RESPONSES_ROUTE = (
    "the upstream answered {} on /responses. If it has no such route, use the chat route, or start "
    "the server with `--hedge none`, so that Prudent answers from the upstream's chat route"
)


class Upstream(Transport):
    """Holds the connections. `serving` gives a copy for one request, which shares them."""

    _request: ForwardedRequest

    def __init__(self, options: ModelSpec, silence: float) -> None:
        """`silence` is how many seconds the upstream may go without sending anything."""
        super().__init__(options)
        self._silence = silence
        self._sampling_slots = threading.Semaphore(options.concurrency)
        self._dialects: Callable[[str, str], dict[object, Dialect]]
        self._dialects = lru_cache(maxsize=64)(lambda route, model: {})

    def serving(self, caller: Request) -> Self:
        """Return a copy that adds the caller's headers and query, without any credentials."""
        own = object.__new__(type(self))  # `copy` would go by `__reduce__`, and connect afresh
        vars(own).update(vars(self))
        for_one_hop = caller.headers.get("connection", "").lower().replace(",", " ").split()
        own._headers = self._headers | {
            name: ", ".join(caller.headers.getlist(name))
            for name in caller.headers
            if not (_CREDENTIAL.search(name) or _NOT_END_TO_END.fullmatch(name))
            and name not in for_one_hop
        }
        query = [
            (name, value)
            for name, value in caller.query_params.multi_items()
            if name not in parse_qs(self._query) and not _CREDENTIAL.search(name.lower())
        ]
        own._query = "&".join(filter(None, [self._query, urlencode(query)]))
        return own

    def send(
        self, method: str, route: str, body: bytes, content_type: str = "application/json"
    ) -> urllib3.BaseHTTPResponse:
        """Send a request exactly once, since it may have side effects. The caller retries."""
        with self._explained():
            return self._pool.request(
                method,
                f"{self.url}{route}?{self._query}".removesuffix("?"),
                body=body or None,
                headers=self._headers | {"Content-Type": content_type},
                timeout=self._silence,
                retries=False,
                redirect=False,  # the key must not follow a redirect
                preload_content=False,
            )

    def pieces(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        """Yield the body as it arrives. The connection is cut if the caller leaves."""

        def interrupt() -> None:
            with suppress(ValueError, RuntimeError):  # the body has just ended
                response.shutdown()

        size = 0
        try:
            with self._explained(), current_scope().interrupted_by(interrupt):
                while piece := response.read1(1 << 16):
                    if (size := size + len(piece)) > MAX_REPLY_BYTES:
                        raise upstream_fault("the upstream's reply is over 256 MB")
                    yield piece
                current_scope().check()
        finally:
            response.close()
            response.release_conn()

    def error_response(self, response: urllib3.BaseHTTPResponse, route: str) -> Response:
        """Return the upstream's error as it is, unless the fault is in this server's set-up."""
        status, headers = response.status, reply_headers(response)
        text = self._without_secrets(b"".join(self.pieces(response)).decode(errors="replace"))
        if status == 401:  # passed on, it would blame the caller's own key
            cause = f"the upstream answered 401; check the server's key in {self._where_key_is}"
            raise upstream_fault(cause)
        if status < 400:
            raise upstream_fault(f"the upstream answered {status}; check the server's base URL")
        log_upstream_failure(f"the upstream answered {status}")
        if status in (404, 405, 501) and route == "/responses":
            said = f"{_NO_RESPONSES_ROUTE.format(status)}. It said: {text[:500]}"
            return Json(FaultError(status, "upstream_refused", said).body, status, headers)
        return Response(text, status, headers, response.headers.get("content-type"))

    def sampler(self, request: ForwardedRequest) -> RemoteModel:
        """Return a model that answers this one request, whatever prompt it is given."""
        self._request, self.lacks, self._has_worked = request, request.lacks, True
        self._headers = {n: v for n, v in self._headers.items() if not _NAMES_ONE_REQUEST.search(n)}
        return RemoteModel(self._options, self, self._dialects(request.route, request.model))

    def post(
        self, route: str, body: Mapping[str, Any], read: Callable[[Any], Result], question: Hashable
    ) -> Result:
        request = self._request
        while not self._sampling_slots.acquire(timeout=0.1):
            current_scope().check()
        try:
            asked = request.for_samples(body, self.url)
            return super().post(
                request.route, asked, lambda reply: read(request.as_completion(reply)), question
            )
        finally:
            self._sampling_slots.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            current_scope().check()
            if isinstance(error, urllib3.exceptions.ReadTimeoutError):
                raise upstream_fault(f"no answer within {self._silence:g} s", 504) from None
            cause = self._without_secrets(str(error.__cause__ or error))[:200]
            raise upstream_fault(f"the connection to the upstream failed ({cause})") from None


def reply_headers(response: urllib3.BaseHTTPResponse) -> dict[str, str]:
    return {n: v for n, v in response.headers.items() if n.lower().startswith(_REPLY_HEADERS)}


def upstream_fault(cause: str, status: int = 502) -> FaultError:
    """Log the cause, which must quote no prompt or reply, and return it as the caller's error."""
    log_upstream_failure(cause)
    return FaultError(status, "deadline_exceeded" if status == 504 else "model_error", cause)


_UNSEEN = "the earlier turns are stored at the upstream, so the reply was not held against them"
_FOREIGN_CONTEXT = (
    "`context` is not a text or a list of passages, so it went to the upstream unread; "
    "send JSON as `prudent.context` to have the reply held against it"
)


class Judged(NamedTuple):
    """An answer for each choice of the reply, and the pipeline that gave them."""

    answers: list[Answer]
    pipeline: Pipeline

    @property
    def weakest(self) -> Answer:
        """The choice that speaks for the whole reply."""
        return min(self.answers, key=lambda a: (a.refused, not a.abstained, a.confidence or 0))


def judge(
    pipeline: Pipeline,
    upstream: Upstream,
    request: ForwardedRequest,
    reply: Body,
    drawn: Belief | None = None,
) -> Judged:
    """Judge every choice against one set of samples. Raises if there can be no verdict.

    Args:
        drawn: The samples of an earlier request, to use in place of new ones.
    """
    if why_not := request.why_not_repeatable(reply) or request.why_not_comparable():
        raise InputError(why_not)
    choices = _choices_in(request, reply)
    if all(choice.is_silent and choice.refusal is None for choice in choices):
        raise InputError("the reply is empty")
    reading = pipeline.changed(early_stop=False, **_reading_of(pipeline, request, choices))
    with (meter := Meter()).running():
        belief = drawn or _sampled(pipeline, upstream, request)
        if request.has_own_length and any(choice.is_cut_off for choice in choices):
            belief = replace(belief, samples=tuple(map(_as_finished, belief.samples)))
        found = [check(reading, belief, choice) for choice in choices]
    notes = [_UNSEEN] if request.body.get("previous_response_id") else []
    notes += [_FOREIGN_CONTEXT] if request.body.get("context") and not request.context else []
    answers = [replace(one, notes=(*one.notes, *notes), usage=meter.usage) for one in found]
    return Judged([*map(partial(_marking_refusal, pipeline), answers, choices)], reading)


def unjudged(pipeline: Pipeline, request: ForwardedRequest, reply: Body, cause: str) -> Judged:
    """Return the verdict on a reply that could not be judged. Any threshold withholds it."""
    try:
        choices = _choices_in(request, reply)
    except InputError:
        choices = [Sample("")]
    abstained = pipeline.policy.threshold is not None
    answers = [
        Answer(
            answer=None if abstained else choice.text,
            text=choice.text,
            confidence=None,
            confidence_kind=SELF_AGREEMENT,
            certified=False,
            abstained=abstained,
            reason=f"the reply was not judged: {cause}",
            alternatives=(),
            refusal_share=0,
            samples_used=0,
            response=choice.text,
            notes=(),
            belief=Belief(),
        )
        for choice in choices
    ]
    return Judged([*map(partial(_marking_refusal, pipeline), answers, choices)], pipeline)


def withheld_text(pipeline: Pipeline, answer: Answer) -> str:
    said = answer.response or ""
    reading = pipeline.tools().read(Belief(answer.belief.prompt, [said]))
    return abstention(pipeline.policy, reading, said)


def _choices_in(request: ForwardedRequest, reply: Body) -> list[Sample]:
    choices = request.as_completion(reply).get("choices")
    if not choices or not isinstance(choices, list):
        raise InputError("the reply has no choices")
    return [reply_in({"choices": [choice]}) for choice in choices]


def _sampled(pipeline: Pipeline, upstream: Upstream, request: ForwardedRequest) -> Belief:
    policy = pipeline.policy
    judging = policy.scoring.judge_model or pipeline.model  # the sampler answers nothing else
    tools = replace(pipeline.changed(judge_model=judging), model=upstream.sampler(request)).tools()
    asked = request.belief()
    # The request already holds the context, and any length that the caller set.
    with whole_replies(UNLIMITED if request.length else chosen_limit(policy)):
        [drawn] = draw(policy, [replace(asked, context=None)], tools)
    return replace(drawn, context=asked.context)


def _as_finished(sample: Sample) -> Sample:
    """Count a sample as whole if the caller's own length ended it, as for a one-token label."""
    return replace(sample, finish="stop") if sample.is_cut_off and sample.text.strip() else sample


def _reading_of(pipeline: Pipeline, request: ForwardedRequest, choices: list[Sample]) -> Body:
    """Return the changes to the policy that let it compare calls and JSON by their values."""
    if any(choice.tool_calls for choice in choices):
        return {"extract": "tool-calls", "claims": False, "atomic": False}
    if (wanted := request.response_format) is None:
        return {}
    is_read = str(pipeline.policy.scoring.extract).startswith("json")
    changes = {"response_format": json.dumps(wanted), "claims": False, "atomic": False}
    return changes if is_read else changes | {"extract": "json"}


def _marking_refusal(pipeline: Pipeline, answer: Answer, choice: Sample) -> Answer:
    """A refusal is told from the reply alone, so that it is shown even if sampling failed.

    A reply that a content filter broke off is no refusal: its words are an unfinished answer.
    """
    words = choice.refusal
    if choice.tool_calls:
        words = None
    elif choice.text.strip():
        plain = pipeline.changed(extract="auto").tools()
        [read] = plain.read(Belief(answer.belief.prompt, [choice.text])).samples
        is_unjudged = answer.abstained and not answer.samples_used
        is_refused = (
            read.refusal is not None
            or (answer.refused and choice.refusal is None)
            or (is_unjudged and is_refusal(choice.text, beyond_doubt=True))
        )
        words = choice.text if is_refused else None
    if words is None:
        return replace(answer, refused=False)
    reason = answer.reason or "the response is a refusal"
    return replace(answer, answer=None, text=words, abstained=True, refused=True, reason=reason)
