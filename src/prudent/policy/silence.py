"""Why there is nothing to say, whatever the confidence."""

from collections import Counter
from dataclasses import replace

from prudent.parsing.reading import Reading, name_of
from prudent.policy.answer import Answer
from prudent.policy.fields import vote_on
from prudent.policy.policy import Policy
from prudent.quantifiers.toolkit import Toolkit


def why_silent(policy: Policy, reading: Reading, response: str, tools: Toolkit) -> str | None:
    """None if there is something."""
    share, is_read = reading.refusal_share, reading.parsed != "none"
    if is_read and not response and all(text.sample.is_cut_off for text in reading.samples):
        return "every sample was cut off before its answer; raise max_tokens" + _thinking(reading)
    if share > 0.5:
        return f"{share:.0%} of the samples are refusals or blank"
    if not is_read:
        return None if response else "no sample holds an answer"
    if not response:
        return f"no sample holds an answer{_as(reading)}"
    if (own := reading.of(response)).refusal is not None:
        return "the response is a refusal"
    if not own.answer:
        return f"the response holds no answer{_as(reading)}"
    refusals = sum(text.refusal is not None for text in reading.samples)
    if refusals > 1 and refusals > _votes_of_best(policy, reading, tools):
        return f"{refusals} samples are refusals, which is more than give any one answer"
    return None


def abstention(policy: Policy, reading: Reading, response: str) -> str:
    """Return the text for a withheld reply: the user's own, or "I don't know." in its language."""
    if policy.withheld_text is not None:
        return policy.withheld_text
    from prudent.hedging.phrasebooks import abstention_in
    from prudent.text import detect_language

    said = response or reading.shown.texts[0]
    return abstention_in(detect_language(said, reading.belief.question))


def refusal_of(policy: Policy, reading: Reading, response: str, tools: Toolkit) -> str | None:
    """Return the model's refusal in its own words, if refusing is what the model did.

    A reply that the user gave speaks for itself. Otherwise the refusals must outnumber the best
    answer, so that a losing sample is never shown, and the one most like the others is returned.
    """
    if reading.belief.response is not None:
        return response if reading.of(response).refusal is not None else None
    refusing = [text for text in reading.samples if text.refusal]
    whole = [text for text in refusing if not text.sample.is_cut_off] or refusing
    if not refusing or len(refusing) <= _votes_of_best(policy, reading, tools):
        return None
    from prudent.compare.utilities.lexical import RougeN

    texts = [(text.refusal or "").strip() for text in whole]
    return texts[int(RougeN(1).matrix(texts, texts).sum(axis=1).argmax())]


def declined(answer: Answer, policy: Policy, reading: Reading, tools: Toolkit) -> Answer:
    """Give an abstention its text, which is the model's own refusal where it has one."""
    if not answer.abstained or answer.text:  # a set of classes has a text of its own
        return answer
    if refusal := refusal_of(policy, reading, answer.response or "", tools):
        return replace(answer, text=refusal, refused=True)
    return replace(answer, text=abstention(policy, reading, answer.response or ""))


def _thinking(reading: Reading) -> str:
    if any(text.shown.strip() or text.sample.tool_calls for text in reading.samples):
        return ""
    return (
        ". The model ran out of tokens while thinking: raise thinking_tokens, or lower "
        "reasoning_effort"
    )


def _as(reading: Reading) -> str:
    return "" if reading.parsed == "text" else f" that can be read as {reading.parsed}"


def _votes_of_best(policy: Policy, reading: Reading, tools: Toolkit) -> int:
    if vote := vote_on(policy, reading, tools):
        return round(vote.confidence * len(reading.samples))
    labelled = zip(tools.clusters([reading.belief])[0], reading.samples, strict=True)
    return max(Counter(label for label, text in labelled if name_of(text)).values(), default=0)
