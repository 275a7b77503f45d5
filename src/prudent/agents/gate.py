"""The gate that decides whether a tool call may run, from the verdict of `check` on it."""

import asyncio
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any

from prudent.agents.verdicts import (
    CallVerdict,
    calls_by_tool,
    doubts_in,
    question_about,
    reason_for,
    unchecked,
)
from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    loaded_policy,
    pipeline_for,
    question_for,
)
from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import reply_in
from prudent.beliefs.messages import provider_tool_in
from prudent.beliefs.replies import ToolCall, tool_calls_in
from prudent.core import checks
from prudent.core.errors import InputError, PrudentError
from prudent.core.loops import callers_loop
from prudent.core.notes import warn_once
from prudent.core.scope import AbandonedError, Scope
from prudent.models.adapters.safeguards import describe_error
from prudent.parsing.field_vote import matched
from prudent.parsing.protocol import Parsed
from prudent.parsing.tool_calls import openai_calls
from prudent.policy import check as checking
from prudent.policy.answer import Answer
from prudent.policy.pipeline import Pipeline
from prudent.policy.recording import logged, require_log, traced
from prudent.policy.signals import SAMPLES
from prudent.text import json_values
from prudent.text.normalise import shortened
from prudent.transcripts.steps import parse_arguments

_THRESHOLD = 0.8
_MOST_DOUBTS_SAID = 3
_NO_SUCH_CALL = Sample("This call is not made.")
# These fields of a request shaped the reply. The samples are drawn as the gate's settings say.
_OF_THE_REPLY = ("n", "temperature", "top_p", "seed", "stream", "stream_options", "logprobs")


class Gate:
    """Decides whether each tool call of an agent may run, needs a person, or is refused.

    The gate asks the model for the same step again, compares the calls by argument, and checks
    where each argument comes from. It never runs a tool. One gate may serve many runs at once.

    Args:
        writes: The tools that change something. Calls of other tools are allowed at no cost.
            By default every tool is taken to change something.
        tool_thresholds: The confidence that a tool needs, in place of `threshold`.
        timeout: The most seconds for one step, after which its calls are left to a person.
        policy: A policy to start from, or its file.
        log: A file to append each checked call and its verdict to, as `check` does.
        **settings: Changes to the policy, as for `check`: `threshold` (0.8 by default), `n`,
            `field_thresholds={"refund.amount": 1}`, `ignore_fields=["refund.note"]` and so on.
    """

    def __init__(
        self,
        writes: Collection[str] | None = None,
        *,
        tool_thresholds: Mapping[str, float] | None = None,
        timeout: float = 120,
        policy: PolicyLike = None,
        log: FileName | None = None,
        **settings: Any,
    ) -> None:
        listed = [*writes] if isinstance(writes, set | frozenset) else writes
        self._writes = None if listed is None else {*checks.texts("`writes`", listed)}
        self._timeout = checks.number("`timeout`", timeout, 0, threading.TIMEOUT_MAX)
        if not isinstance(tool_thresholds, Mapping | None):
            checks.refuse(
                "`tool_thresholds`", 'a mapping, such as {"refund": 0.9}', tool_thresholds
            )
        self._thresholds = {
            tool: checks.number(f"the threshold of the tool '{tool}'", threshold, 0, 1)
            for tool, threshold in (tool_thresholds or {}).items()
        }
        for tool in filter(lambda tool: not self.changes(tool), self._thresholds):
            raise InputError(f"the tool '{tool}' has a threshold, but is not among `writes`")
        self._policy, self._log = loaded_policy(policy), require_log(log)
        # Calls are compared exactly, so no model of meaning needs to be loaded.
        self._settings = ({"meaning": "lexical"} if policy is None else {}) | settings
        own = pipeline_for("check", self._settings, self._policy).policy
        if not checking.goes_by_signals(own):
            raise InputError(
                "a gate takes no `quantifier` or `claims`, and no policy that was calibrated on "
                "answers that Prudent chose"
            )
        self._draws = SAMPLES in own.signals
        if self._draws and own.threshold is None and own.calibration is None:
            self._settings["threshold"] = _THRESHOLD

    def changes(self, tool: str) -> bool:
        """Return whether the tool changes something, so that its calls are checked."""
        return self._writes is None or tool in self._writes

    def check(
        self, client: ModelLike, messages: Any, completion: Any, **request: Any
    ) -> list[CallVerdict]:
        """Return a verdict on each tool call in a reply, in order.

        If the check fails or times out, each call that changes something gets "ask", with `error`.

        Args:
            client: What gave the reply: a client, a LangChain chat model or a function.
            messages: What it was asked.
            completion: The reply: a message, or the whole of what the client gave back.
            **request: The rest of the request, such as `model`, `tools`, `tool_choice` and
                `system`; or a `context` of documents that arguments may come from.
        """
        step = _Step(self, client, messages, completion, request)
        if work := step.start(None):
            try:
                wait([work], self._timeout)
            finally:
                step.scope.abandon()
        return step.verdicts()

    async def acheck(
        self, client: ModelLike, messages: Any, completion: Any, **request: Any
    ) -> list[CallVerdict]:
        """Await the verdicts of `check`. Cancelling this stops its requests."""
        step = _Step(self, client, messages, completion, request)
        if work := step.start(asyncio.get_running_loop()):
            try:
                await asyncio.wait([asyncio.wrap_future(work)], timeout=self._timeout)
            finally:
                step.scope.abandon()
        return step.verdicts()


class _Step:
    """The check of one reply's calls. It runs on a thread of its own, so that it can time out."""

    def __init__(
        self, gate: Gate, client: ModelLike, messages: Any, completion: Any, request: dict[str, Any]
    ) -> None:
        self._gate, self._client, self._messages, self._request = gate, client, messages, request
        self._reply = reply_in(completion)
        written = () if self._reply.tool_calls else openai_calls(Parsed.of(self._reply))
        self._calls = self._reply.tool_calls or tool_calls_in(written)
        self._found = {
            place: _verdict(call, decision="allow")
            for place, call in enumerate(self._calls)
            if not gate.changes(call.name)
        }
        self._error = f"there was no verdict within {gate._timeout:g} seconds"
        self.scope = Scope()

    def start(self, loop: asyncio.AbstractEventLoop | None) -> Future[None] | None:
        """Begin to check the calls that change something, or return None if there are none."""
        self._warn_of_misspelt_tools()
        if len(self._found) == len(self._calls):
            return None
        done: Future[None] = Future()

        def work() -> None:
            callers_loop.set(loop)
            try:
                with suppress(AbandonedError), self.scope.entered():
                    self._check_writes()
            except PrudentError as error:
                self._error = str(error)
            except Exception as error:
                self._error = describe_error(error)
            finally:
                done.set_result(None)

        threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
        return done

    def verdicts(self) -> list[CallVerdict]:
        return [
            self._found[place]
            if place in self._found
            else unchecked(call.id or None, call.name, parse_arguments(call.arguments), self._error)
            for place, call in enumerate(self._calls)
        ]

    def _warn_of_misspelt_tools(self) -> None:
        from difflib import get_close_matches

        tools, writes = self._request.get("tools"), self._gate._writes or set()
        listed = tools if isinstance(tools, list | tuple) and self._calls else ()
        offered = {str(t.get("function", t).get("name")) for t in listed if isinstance(t, Mapping)}
        for name in writes - offered:
            for alike in get_close_matches(name, offered - writes, 1, 0.75):
                warn_once(
                    f"`writes` names '{name}', but the tool is '{alike}', which is not checked"
                )

    def _check_writes(self) -> None:
        pipeline, belief = self._prepared()
        functions = [tool.get("function", {}) for tool in belief.extra.get("tools", ())]
        schemas = {own.get("name"): own.get("parameters", {}) for own in functions}
        schemas |= {
            t["custom"].get("name"): {} for t in belief.extra.get("tools", ()) if "custom" in t
        }
        for place, call in enumerate(self._calls):
            if place not in self._found and (fault := self._fault_of(call, schemas)):
                self._found[place] = _verdict(call, decision="refuse", reason=fault)
        waiting = {p: call for p, call in enumerate(self._calls) if p not in self._found}
        for place, call in waiting.items():
            siblings = [p for p, other in waiting.items() if other.name == call.name]
            reference = [json_values.load(waiting[p].arguments.strip() or "{}") for p in siblings]
            narrow = partial(_counterpart, call.name, reference, siblings.index(place))
            own = pipeline
            if call.name in self._gate._thresholds:
                own = pipeline.changed(threshold=self._gate._thresholds[call.name])
            alone = Sample("", tool_calls=(call,), extra=self._reply.extra)
            with traced(None) as record:
                answer = checking.check(own, belief, alone, narrow=narrow)
                verdict = _decided(call, answer, narrow)
                compared = replace(answer.belief, samples=(*map(narrow, answer.belief.samples),))
                kept = replace(answer, belief=compared, abstained=not verdict.allowed)
                record(kept := logged(kept, alone, own.policy, None, self._gate._log), own.policy)
            self._found[place] = replace(verdict, reply_id=kept.reply_id)
            if len(answer.belief.samples) > len(belief.samples):
                belief = replace(belief, samples=answer.belief.samples, origin=answer.belief.origin)

    def _prepared(self) -> tuple[Pipeline, Belief]:
        gate = self._gate
        request = {
            n: v for n, v in self._request.items() if n not in _OF_THE_REPLY and v is not None
        }
        # A tool that the provider runs itself would run again for every sample.
        tools = checks.items("`tools`", request.get("tools", ()))
        request["tools"] = [tool for tool in tools if not provider_tool_in({"tools": [tool]})]
        if gate._draws and (self._client is None or not request["tools"]):
            raise InputError("the step cannot be sampled without the client and its `tools`")
        belief = question_for(self._messages, request.pop("context", None), None, request)
        if system := request.pop("system", None):
            asked = [("user", belief.prompt)] if isinstance(belief.prompt, str) else belief.prompt
            belief = replace(belief, prompt=[("system", system), *asked])  # type: ignore[arg-type, misc]
        for theirs, ours in (("model", "model_name"), ("max_completion_tokens", "max_tokens")):
            request |= {ours: request.pop(theirs)} if theirs in request else {}
        named = self._reply.extra.get("model")
        settings = request | gate._settings
        return pipeline_for("check", settings, gate._policy, self._client, replied_as=named), belief

    def _fault_of(self, call: ToolCall, schemas: Mapping[str, Any]) -> str | None:
        """Return why no person should be asked to approve this call, or None."""
        if self._reply.is_cut_off:
            return "The reply was cut off, so the call may be incomplete."
        if schemas and call.name not in schemas:
            return "The model was not offered this tool."
        if (arguments := parse_arguments(call.arguments)) is None:
            return "The arguments are not a JSON object."
        why = json_values.why_invalid(schemas.get(call.name, {}), arguments)
        return why and f"The arguments do not fit the tool's schema: {shortened(why, 200)}."


def _verdict(call: ToolCall, **found: Any) -> CallVerdict:
    arguments = parse_arguments(call.arguments)
    return CallVerdict(id=call.id or None, tool=call.name, arguments=arguments, **found)


def _counterpart(tool: str, reference: list[Any], place: int, sample: Sample) -> Sample:
    """Return a sample with only the call that stands for `reference[place]`.

    Calls are paired one to one, so a sample that refunds once does not back two refunds.
    """
    made = calls_by_tool(sample).get(json_values.nfc(tool), [])
    if not isinstance(arguments := matched(made, reference)[place], dict):
        return _NO_SUCH_CALL
    return Sample("", tool_calls=(ToolCall(tool, json_values.written(arguments)),))


def _decided(call: ToolCall, answer: Answer, narrow: Callable[[Sample], Sample]) -> CallVerdict:
    samples = answer.belief.samples[: answer.samples_used]
    narrowed = [*map(narrow, samples)]
    doubts = doubts_in(json_values.nfc(call.name), answer.fields or {}, narrowed)
    unfounded = [doubt for doubt in doubts if doubt.source == "nowhere"]
    found = {"confidence": answer.confidence, "samples_used": len(samples), "usage": answer.usage}
    if not (answer.abstained or unfounded):
        return _verdict(call, decision="allow", doubts=doubts, **found)
    reasons = [reason_for(doubt) for doubt in doubts[:_MOST_DOUBTS_SAID]]
    if others := [s for s, own in zip(samples, narrowed, strict=True) if own is _NO_SUCH_CALL]:
        reasons.append(_done_instead(call.name, others, len(samples)))
    if not reasons:
        is_unknown = answer.confidence is None and answer.why_low
        said = str(answer.why_low if is_unknown else answer.reason)
        reasons = [f"{said[0].upper()}{said[1:].rstrip('.')}."]
    question = question_about(doubts[0]) if doubts else f"Should {call.name} run?"
    # A value that has no source, and that the model never gives again, is a guess.
    is_guess = len(samples) > 1 and any(
        d.repeated == 0 and _is_one_word(d.value) for d in unfounded
    )
    decision = "refuse" if is_guess else "ask"
    reason = " ".join(reasons)
    return _verdict(
        call, decision=decision, reason=reason, question=question, doubts=doubts, **found
    )


def _is_one_word(value: Any) -> bool:
    """Longer texts are never given again word for word, so that shows nothing about them."""
    return len(str(value).split()) == 1


def _done_instead(tool: str, others: Sequence[Sample], total: int) -> str:
    tools = sorted({name for sample in others for name in calls_by_tool(sample)} - {tool})
    instead = f", and called {shortened(', '.join(tools), 120)} instead" if tools else ""
    return f"Asked again, the model left this call out {len(others)} of {total} times{instead}."
