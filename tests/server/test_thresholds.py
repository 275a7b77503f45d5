"""A request's own threshold, on fresh samples or on those of an earlier request."""

import openai
import pytest

from prudent.server.service import MOST_KEPT


def test_reused_samples_give_what_fresh_ones_do_and_cost_nothing(proxy, endpoint):
    served = proxy()
    kept = served.chat(extras={"samples": True}).prudent["samples_id"]
    for threshold, said in (
        (0.7, "Elmo, I suspect."),
        (0.71, "I don't know."),
    ):
        fresh, sent = served.chat(extras={"threshold": threshold}), len(endpoint.requests)
        again = served.chat(extras={"threshold": threshold, "reuse": kept})
        assert [reply.choices[0].message.content for reply in (fresh, again)] == [said] * 2
        assert (len(endpoint.requests), again.usage.total_tokens) == (sent, 0)


def test_samples_are_not_lent_to_another_request_or_kept_for_ever(proxy):
    served = proxy()
    reuse = {"reuse": served.chat(extras={"samples": True}).prudent["samples_id"]}
    for prompt, options in (("Why?", {}), ("Who?", {"temperature": 0.5})):
        with pytest.raises(openai.BadRequestError, match="drawn for another request"):
            served.chat(prompt, reuse, **options)
    for _ in range(MOST_KEPT):
        served.chat(extras={"samples": True})
    with pytest.raises(openai.BadRequestError, match="no longer kept"):
        served.chat(extras=reuse)
