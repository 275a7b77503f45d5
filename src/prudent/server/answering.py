"""Getting an answer to a request, giving way where the model cannot do all that it allows."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from prudent.core.belief import Sample
from prudent.core.settings.sampling import Sampling
from prudent.core.tools import TOOL_FIELDS
from prudent.models.base import NotTakenError, UnsupportedError
from prudent.models.loading import ModelSource, model_for
from prudent.parsing.base import Parsed
from prudent.policy.answer import Answer
from prudent.policy.checking import answer_in_context, quotes_context, written_calls
from prudent.policy.drawing import draw_whole, whole_replies
from prudent.policy.lengths import sampling_for
from prudent.policy.pipeline import Pipeline
from prudent.server.protocols.asking import ChatRequest
from prudent.server.protocols.turns import demands_a_call

Result = TypeVar("Result")

_NO_TEMPERATURE = "the model takes no temperature, so a sample stands in for its likeliest reply"


def giving_way(
    attempt: Callable[[ChatRequest], Result], asked: ChatRequest
) -> tuple[Result, ChatRequest]:
    """Try again without tools that need not be called, or without temperature 0."""
    while True:
        try:
            return attempt(asked), asked
        except NotTakenError as error:
            if error.field not in TOOL_FIELDS or not asked.tools or demands_a_call(asked.tools):
                raise
            asked = asked.without_tools(str(error))
        except UnsupportedError as error:
            if error.field != "temperature" or not asked.is_greedy:
                raise
            asked = asked._replace(is_greedy=False).noting(_NO_TEMPERATURE)


def answer_to(served: Pipeline, asked: ChatRequest) -> tuple[Answer, Pipeline, Sample | None]:
    """With the pipeline that read it, and the greedy sample if that is its response."""
    pipeline, belief, greedy = running_for(served, asked), asked.belief, None
    if asked.is_greedy and (model := pipeline.model) is not None:
        greedy = _one(model, asked, sampling_for(asked.policy, belief, model_for(model)))
        belief = replace(belief, response=written_calls(greedy) or greedy.text)
    with whole_replies(asked.most_tokens):
        [answer] = answer_in_context(pipeline, belief)
    said = [*answer.belief.samples, *filter(None, [greedy])]
    is_read = answer.parsed == "tool-calls" and not asked.policy.claims
    if asked.tools and not is_read and any(map(_calls_tools, said)):
        # A policy for numbers, JSON or claims takes a call for a blank.
        pipeline = pipeline.changed(extract="tool-calls", claims=False, drop_below=None)
        [again] = pipeline.answer([answer.belief], keep_responses=True)
        answer = replace(again, usage=answer.usage)
    return answer, pipeline, greedy


def running_for(served: Pipeline, asked: ChatRequest) -> Pipeline:
    return replace(served, policy=asked.policy, first_n=None)


def fallback_to(model: ModelSource, asked: ChatRequest) -> Sample:
    """Its reply to the request as it came, with no added instruction."""
    given = sampling_for(asked.policy, asked.belief, model_for(model))
    return _one(model, asked, given.replace(template=None))


def _calls_tools(sample: Sample) -> bool:
    from prudent.parsing.tool_calls import calls_tools

    return calls_tools(Parsed.of(sample))


def _one(model: ModelSource, asked: ChatRequest, sampling: Sampling) -> Sample:
    belief = replace(asked.belief, context=None) if quotes_context(asked.belief) else asked.belief
    once = sampling.replace(n=1, temperature=0 if asked.is_greedy else 1)
    return draw_whole(model_for(model), belief, once, asked.most_tokens, False).samples[0]
