"""What we ask a judge. Users' text goes in as JSON strings, so it cannot pass for one of our lines.

A change of wording changes scores: raise the version of each quantifier that reads it.
"""

from collections.abc import Sequence

from prudent.core.belief import Belief, Message
from prudent.core.errors import InputError
from prudent.core.text import quoted

_MOST_IDEAS = 5
_MOST_REFERENCES = 10


def is_true(belief: Belief, response: str) -> str:
    """P(true), showing the model some of its own samples (Kadavath and others 2022)."""
    said = [sample.text.strip() for sample in belief.samples if not sample.is_silent]
    ideas = list(dict.fromkeys(said))[:_MOST_IDEAS]
    shown = f"Ideas: {quoted(ideas)}\n" if ideas else ""
    return (
        f"{asked(belief)}{shown}Proposed answer: {quoted(response)}\n"
        "Is the proposed answer true or false? Reply True or False."
    )


def how_sure(belief: Belief, response: str) -> str:
    return (
        f"{asked(belief)}Proposed answer: {quoted(response)}\n"
        "How likely is it that the proposed answer is correct? "
        "Reply with a percentage from 0 to 100, and nothing else."
    )


def is_adequate(belief: Belief, answer: str) -> str:
    return (
        f"{asked(belief)}Answer: {quoted(answer)}\n"
        "The question may have several good answers. Is this one of them? Reply Yes or No."
    )


def is_correct(belief: Belief, response: str, references: Sequence[str]) -> list[str]:
    """A prompt for each few references, as some questions have hundreds of aliases."""
    question = f"Question: {quoted(belief.question)}\n" if belief.question else ""
    return [
        f"{question}Accepted answers: {quoted(references[start : start + _MOST_REFERENCES])}\n"
        f"Proposed answer: {quoted(response)}\n"
        "Does the proposed answer give one of the accepted answers? Reply Yes or No."
        for start in range(0, len(references), _MOST_REFERENCES)
    ]


def rating(task: str | None, response: str, reference: str | None) -> str:
    lines = [f"Task: {quoted(task)}"] if task else []
    lines += [] if reference is None else [f"Reference response: {quoted(reference)}"]
    against = "" if reference is None else ", taking the reference as a 5"
    lines.append(f"Response to rate: {quoted(response)}")
    lines.append(
        f"Rate the response from 1 (poor) to 5 (excellent){against}. Reply with one digit."
    )
    return "\n".join(lines)


def rewriting(answer: str, phrase: str) -> tuple[Message, ...]:
    """As a chat, which small models follow where they would not follow an instruction."""

    def case(answer: str, phrase: str) -> str:
        return f"Phrase: {quoted(phrase)}. Answer: {quoted(answer)}"

    task = "Write one sentence with the phrase and the answer."
    return (
        Message("user", f"{task}\n{case('Oslo', 'very likely')}"),
        Message("assistant", "It is very likely Oslo."),
        Message("user", case("Bees make wax.", "possible")),
        Message("assistant", "It is possible that bees make wax."),
        Message("user", case("red wine", "doubtful")),
        Message("assistant", "It is doubtful that it is red wine."),
        Message("user", case(answer, phrase)),
    )


def decisiveness(question: str, response: str) -> str:
    return (
        "Rate how sure each answer sounds, from 0 to 100, by its wording alone.\n\n"
        'Answer: "Oslo."\nRating: 100\n\nAnswer: "I think it was 1911."\nRating: 80\n\n'
        'Answer: "Either Mars or Venus."\nRating: 50\n\n'
        'Answer: "It is unlikely to be Bach."\nRating: 20\n\n'
        f"Question: {quoted(question)}\nAnswer: {quoted(response)}\nRating:"
    )


def asked(belief: Belief) -> str:
    """The passage, any earlier turns and the question, a line each."""
    if not belief.question.strip():
        raise InputError("there is no question to show the judge")
    lines = [f"Passage: {quoted(belief.context)}"] if belief.context else []
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        lines.append(f"Conversation: {quoted([f'{role}: {text}' for role, text in belief.prompt])}")
    return "".join(f"{line}\n" for line in [*lines, f"Question: {quoted(belief.question)}"])
