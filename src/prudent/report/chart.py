"""Drawing one answer in a terminal: the response, its confidence, and the rival meanings."""

from collections.abc import Iterator

from rich.console import Console, OverflowMethod
from rich.text import Text

from prudent.core.notes import json_line, printable
from prudent.policy.answer import CONFIDENCE_MEANS, Answer
from prudent.report.answers import support_level

_BAR_WIDTH = 20
_MOST_BARS = 6
_COLOURS = {"strong": "green", "mixed": "yellow", "weak": "red", "unchecked": "dim"}


def confidence_meaning(answer: Answer) -> str:
    return CONFIDENCE_MEANS[answer.confidence_kind]


def show_answer(answer: Answer, promise: str | None) -> None:
    console = Console(highlight=False)
    console.print(_plain(answer.text, console, "bold"), soft_wrap=True)
    console.print()
    draw = _fields if answer.fields else _bars if answer.claims is None else _claims
    for line in draw(answer, console):
        console.print(line, soft_wrap=True)
    console.print()
    for note in _footnotes(answer, promise):
        console.print(_plain(note, console), soft_wrap=True)


def _plain(text: str, console: Console, style: str = "") -> Text:
    """Return the text so that it is shown as it was written, and never read as markup."""
    escaped = printable(text).encode(console.encoding, "backslashreplace")
    return Text(escaped.decode(console.encoding), style)


def _bar(share: float, colour: str, label: Text, console: Console) -> Text:
    full, empty = "█░" if console.encoding.startswith("utf") else "#."
    filled = max(share > 0, round(share * _BAR_WIDTH))
    rest = empty * (_BAR_WIDTH - filled)
    return Text.assemble((full * filled, colour), (rest, "dim"), f" {share:4.0%} ", label)


def _bars(answer: Answer, console: Console) -> Iterator[Text]:
    shown = answer.alternatives
    if len(shown) > _MOST_BARS + 1:
        shown = shown[:_MOST_BARS]
    is_vote = answer.parsed in ("choice", "label", "final", "number") and not answer.abstained
    chosen = next((text for text, _ in shown if text), None) if is_vote else answer.answer
    silent = "(no answer)" if answer.unreadable else "(blank or refused)"
    bars = [(" ".join(text.split()) or silent, share, text == chosen) for text, share in shown]
    if rest := answer.alternatives[len(shown) :]:
        bars.append((f"({len(rest)} other meanings)", sum(share for _, share in rest), False))
    overflow: OverflowMethod = "ellipsis" if console.encoding.startswith("utf") else "crop"
    for text, share, is_chosen in bars:
        label = _plain(text, console)
        label.truncate(max(10, console.width - _BAR_WIDTH - 7), overflow=overflow)
        yield _bar(share, "green" if is_chosen else "blue", label, console)


def _fields(answer: Answer, console: Console) -> Iterator[Text]:
    for path, field in (answer.fields or {}).items():
        value = "(left out)" if field.get("missing") else json_line(field["value"]).rstrip()
        colour = "green" if field["confidence"] > 0.5 else "red"
        yield _bar(field["confidence"], colour, _plain(f"{path}: {value}", console), console)


def _claims(answer: Answer, console: Console) -> Iterator[Text]:
    for claim in answer.claims or ():
        colour, said = _COLOURS[support_level(claim.to_dict())], " ".join(claim.text.split())
        label = _plain(f"(dropped) {said}" if claim.dropped else said, console, colour)
        yield _bar(claim.support or 0, colour, label, console)
        if claim.verdict == "contradicted":
            yield _plain(f"{'':{_BAR_WIDTH + 6}}The context says: {claim.evidence}", console, "dim")


def _footnotes(answer: Answer, promise: str | None) -> list[str]:
    lines = [f"Abstained: {answer.reason}."] if answer.reason else []
    if answer.confidence is not None:
        drawn = f", from {answer.samples_used} samples" * bool(answer.samples_used)
        lines.append(f"Confidence {answer.confidence:.0%} ({answer.mode}){drawn}.")
        lines.append(f"{confidence_meaning(answer).capitalize()}.")
    if promise:
        lines.append(f"Certified: the policy {promise}.")
    if answer.refusal_share and not answer.abstained:
        lines.append(f"{answer.refusal_share:.0%} of the samples were refusals or blank.")
    if answer.unreadable:
        lines.append(f"{answer.unreadable} of the samples could not be read as {answer.parsed}.")
    return lines + [f"Note: {note}." for note in answer.notes]
