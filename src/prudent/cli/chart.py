"""One answer, drawn for a person: the response, its confidence, and the rival meanings."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from prudent.answers import CONFIDENCE_MEANS, Answer
from prudent.formats.output import printable

_BAR_WIDTH = 20
_MOST_BARS = 6


def show_answer(answer: Answer, promise: str | None, console: Console) -> None:
    def encodable(text: str, style: str = "") -> Text:
        # A Text is never read as markup, so what the model wrote is shown as it is.
        escaped = printable(text).encode(console.encoding, "backslashreplace")
        return Text(escaped.decode(console.encoding), style)

    full, empty = "█░" if console.encoding.startswith("utf") else "#."
    console.print(encodable(answer.text, "bold"), soft_wrap=True)
    console.print()
    chart = Table.grid(padding=(0, 1))
    chart.add_column(no_wrap=True, width=_BAR_WIDTH)
    chart.add_column(no_wrap=True, width=4, justify="right")
    room = max(10, console.width - _BAR_WIDTH - 7)
    chart.add_column(no_wrap=True, max_width=room, overflow="ellipsis" if full == "█" else "crop")
    shown = answer.alternatives
    if len(shown) > _MOST_BARS + 1:
        shown = shown[:_MOST_BARS]
    bars = [
        (" ".join(text.split()) or "(blank or refused)", share, text == answer.answer)
        for text, share in shown
    ]
    if rest := answer.alternatives[len(shown) :]:
        bars.append((f"({len(rest)} other meanings)", sum(share for _, share in rest), False))
    for label, share, is_chosen in bars:
        filled = max(1, round(share * _BAR_WIDTH))
        bar = Text.assemble(
            (full * filled, "green" if is_chosen else "blue"),
            (empty * (_BAR_WIDTH - filled), "dim"),
        )
        chart.add_row(bar, f"{share:.0%}", encodable(label))
    console.print(chart)
    console.print()
    for line in _footnotes(answer, promise):
        console.print(encodable(line), soft_wrap=True)


def _footnotes(answer: Answer, promise: str | None) -> list[str]:
    lines = [f"Abstained: {answer.reason}."] if answer.reason else []
    if answer.confidence is not None:
        lines.append(f"Confidence {answer.confidence:.0%}, from {answer.samples_used} samples.")
        lines.append(f"{CONFIDENCE_MEANS[answer.confidence_kind].capitalize()}.")
    if promise:
        lines.append(f"Certified: the policy {promise}.")
    if answer.refusal_share and not answer.abstained:
        lines.append(f"{answer.refusal_share:.0%} of the samples were refusals or blank.")
    return lines + [f"Note: {note}." for note in answer.notes]
