"""Where the check `omission` points, in paragraphs of good translations that lack one sentence."""

import logging
import random
from collections import Counter

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data import check_data
from prudent.review.coverage import sentence_spans


def paragraphs(data, most, *, development):
    """Yield each damaged paragraph of 2 to 5 sentences, with the span that was left out."""
    drawing = random.Random(0)
    for name, least in (check_data.DEVELOPMENT if development else check_data.TEST).items():
        rows = check_data.good_translations(data, name, least, 4 * most, development=development)
        rows = [
            row
            for row in rows
            if row.lp == rows[0].lp
            and all(len(sentence_spans(f"{own} {own}")) == 2 for own in (row.src, row.mt))
        ]
        for _ in range(most if len(rows) >= 20 else 0):
            some = drawing.sample(rows, drawing.randint(2, 5))
            lost = drawing.choice(some)
            src = " ".join(row.src.strip() for row in some)
            mt = " ".join(row.mt.strip() for row in some if row is not lost)
            start = src.index(lost.src.strip())
            yield prudent.Segment(src, mt, lp=lost.lp), (start, start + len(lost.src.strip()))


def outcomes(cases):
    """A span is right if it covers most of the lost sentence, or lies mostly within it."""
    counts = Counter()
    found = prudent.check_translations([segment for segment, _ in cases])
    for own, (_, (start, end)) in zip(found, cases, strict=True):
        for first, last in [finding.span for finding in own if finding.flag == "omission"][:1]:
            is_right = 2 * (min(end, last) - max(start, first)) > min(end - start, last - first)
            counts["no span" if first == last else "right" if is_right else "wrong"] += 1
    return counts


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true")
    arguments.add_argument("--rows", type=int, default=40, help="of each set")
    given = arguments.parse_args()
    logging.disable()
    cases = [*paragraphs(given.data, given.rows, development=given.development)]
    counts, kinds = outcomes(cases), ("right", "wrong", "no span")
    print_table(
        ["Paragraphs", "Flagged", *kinds],
        [[len(cases), counts.total(), *map(counts.__getitem__, kinds)]],
    )


if __name__ == "__main__":
    main()
