"""Replies for the mock endpoint in the part of a judge."""

import math

from tests.support.endpoint import choice, completion


def weighing(**chances):
    """One token, with these as the likeliest."""
    listed = [{"token": token, "logprob": math.log(p)} for token, p in chances.items()]
    reply = choice(listed[0]["token"], [tuple(listed[0].values())], finish="length")
    reply["logprobs"]["content"][0]["top_logprobs"] = listed
    return completion(reply)


def saying(request, *texts):
    """These texts in turn, with no log-probabilities."""
    return completion(*(choice(texts[i % len(texts)]) for i in range(request.body.get("n", 1))))
