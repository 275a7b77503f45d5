"""The parsing step that sets aside replies which decline to answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prudent.beliefs.belief import Prompt
from prudent.parsing.markers import marked_result
from prudent.parsing.protocol import Parsed
from prudent.readers.protocol import Reader, Reply
from prudent.readers.rules import LEXICAL
from prudent.readers.wording import without_doubt


@dataclass(frozen=True)
class RefusalStep:
    """Gives a refusal no `answer`, and narrows an answer that is wrapped in doubt to itself."""

    reader: Reader

    def with_reader(self, reader: Reader) -> "RefusalStep":
        return RefusalStep(reader)

    def __call__(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        answers = list(
            {text.answer: None for text in texts if text.answer and text.refusal is None}
        )
        chances = self.reader.refuses([Reply(prompt, _conclusion(answer)) for answer in answers])
        refusals = {answer for answer, chance in zip(answers, chances, strict=True) if chance > 0.5}
        found = []
        for text in texts:
            if text.refusal is not None:
                text = replace(text, answer="")
            elif text.answer in refusals:
                text = replace(text, answer="", refusal=text.answer.strip())
            elif (answer := _narrowed(prompt, text.answer)) != text.answer:
                text = replace(text, answer=answer)
            found.append(text)
        return found


def _conclusion(answer: str) -> str:
    """Return the result in a reply's box or tag, which outweighs the doubts on the way to it."""
    mark = marked_result(answer)
    return mark.text if mark and mark.is_delimited else answer


def _narrowed(prompt: Prompt | None, answer: str) -> str:
    """Return an answer without the doubt around it, but never without the result that it marks."""
    narrowed = without_doubt(Reply(prompt, answer))
    is_lost = narrowed != answer and marked_result(answer) and not marked_result(narrowed)
    return answer if is_lost else narrowed


set_refusals_aside = RefusalStep(LEXICAL)
