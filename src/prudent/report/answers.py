"""Splitting long answers at their claims, and the page that `hedge --report` writes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from prudent.report.markdown import html_of, html_with_spans, plain_claims
from prudent.report.pages import MOST_ROWS, Bar, counted, write_page

_FATES = {"withheld": "got no answer, as the policy abstained", "failed": "failed"}
_LEVEL_NAMES = {
    "strong": "Well supported",
    "mixed": "In doubt",
    "weak": "Weak or contradicted",
    "unchecked": "Not checked",
}
_RANGES = {
    "strong": "67% to 100%",
    "mixed": "33% to 67%",
    "weak": "Under 33%",
    "unchecked": "No confidence",
}
_BY_VERDICT = {"supported": "strong", "unsupported": "mixed", "contradicted": "weak"}


class Piece(NamedTuple):
    """A claim, or the text between two. `number` counts a row's claims from 1."""

    text: str
    level: str | None = None
    claim: Mapping[str, Any] | None = None
    number: int | None = None


def support_level(claim: Mapping[str, Any]) -> str:
    """Return strong, mixed, weak or unchecked. A context's verdict outranks the samples'."""
    if (support := claim["support"]) is None:
        return "unchecked"
    by_support = ("weak", "mixed", "strong")[min(2, int(3 * support))]
    is_doubted = claim.get("verdict") == "supported" and (claim["contradicted"] or 0) > 1 / 3
    return "mixed" if is_doubted else _BY_VERDICT.get(claim.get("verdict", ""), by_support)


def claim_pieces(claims: Sequence[Mapping[str, Any]]) -> list[Piece]:
    return [Piece(own["text"], support_level(own), own, n) for n, own in enumerate(claims, 1)]


def split_at_claims(response: str, claims: Sequence[Mapping[str, Any]]) -> list[Piece]:
    """Split a response into pieces. A claim with no place, or inside another, is left out."""
    placed = [(own.claim["start"], own) for own in claim_pieces(claims) if own.claim]
    pieces, reached = [], 0
    for start, piece in sorted((p for p in placed if p[0] is not None), key=lambda p: p[0]):
        if start >= reached:
            pieces += [Piece(response[reached:start]), piece]
            reached = start + len(piece.text)
    return [*pieces, Piece(response[reached:])]


def write_report(path: Path, rows: Sequence[Mapping[str, Any]], total: int) -> None:
    """Write the page for rows from `Answer.to_dict`. A row with no `text` is only counted."""
    failed = [row for row in rows if "error" in row]
    done = [row for row in rows if "error" not in row]
    shown = [
        (row, _coloured(response, claims), _named(response, claims))
        for row in done
        if "text" in row
        for response, claims in [(row.get("response", ""), row.get("claims", ()))]
    ]
    claims = [claim for row in done for claim in row.get("claims", ())]
    found, bars = _of_claims(claims) if claims else _of_answers(done)
    counts = {"withheld": sum(row["abstained"] for row in done), "failed": len(failed)}
    found += "".join(f" {counted(n, 'row')} {_FATES[kind]}." for kind, n in counts.items() if n)
    write_page(
        path,
        "answers.html",
        finding=found.strip() or "No row is done.",
        bars=bars,
        has_claims=bool(claims),
        rows=shown,
        failed=failed[:MOST_ROWS],
        html_of=html_of,
        done=len(done),
        unrecorded=total - len(rows),
    )


def _coloured(response: str, claims: Sequence[Mapping[str, Any]]) -> str:
    parts = []
    for text, level, claim, number in split_at_claims(response, claims) if claims else ():
        tag = "del" if claim and claim["dropped"] else "span"
        around = (f'<{tag} class="{level}">', f"</{tag}><sup>{number}</sup>") if claim else ("", "")
        parts.append((around[0], text, around[1]))
    return html_with_spans(parts)


def _named(response: str, claims: Sequence[Mapping[str, Any]]) -> list[Piece]:
    pairs = zip(claim_pieces(claims), plain_claims(response, claims), strict=True)
    return [piece._replace(text=plain) for piece, plain in pairs]


def _of_claims(claims: Sequence[Mapping[str, Any]]) -> tuple[str, list[Bar]]:
    levels = Counter(map(support_level, claims))
    found = f"Of {counted(len(claims), 'claim')}, {levels['mixed'] + levels['weak']:,} need a look."
    if dropped := sum(claim["dropped"] for claim in claims):
        found += f" {counted(dropped, 'claim')} had too little support to be shown."
    return found, [Bar(name, levels[level], level) for level, name in _LEVEL_NAMES.items()]


def _of_answers(rows: Sequence[Mapping[str, Any]]) -> tuple[str, list[Bar]]:
    if not rows:
        return "", []
    levels = Counter(support_level({"support": row["confidence"]}) for row in rows)
    found = (
        f"Of {counted(len(rows), 'answer')}, {levels['strong']:,} have a confidence of 67% or more."
    )
    return found, [Bar(name, levels[level], level) for level, name in _RANGES.items()]
