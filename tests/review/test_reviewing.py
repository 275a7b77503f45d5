"""From scores to the rows to read: shares, the miss rate, the page, paragraphs and references."""

import csv
import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

import prudent
from prudent import Segment
from prudent.guarantees.thresholds import are_from_the_top, rows_to_read
from prudent.review.coverage import aligned

SOUND = "The shop is closed.", "Der Laden ist geschlossen."
WRONG = "Pay <i>14</i> euros & go.", "Zahlen Sie <i>40</i> Euro & gehen Sie."


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A metric whose score is each row's `base_score`, so a test can set the ranking."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("review") / "metric"
    rows = [
        Segment(f"Line {n}", f"Zeile {n}", lp="en-de", base_score=b, score=b + random.normal() / 4)
        for n, b in enumerate(random.normal(size=300))
    ]
    prudent.train_metric(rows, folder, base="base_score", method="fixed", reference_free=True)
    return folder


def delivery(count=200):
    """Row n scores n / 100. The last scores best, and has a wrong number."""
    texts = [*[SOUND] * (count - 1), WRONG]
    return [Segment(*t, id=f"r{n}", lp="en-de", base_score=n / 100) for n, t in enumerate(texts)]


def write(rows):
    fields = ("id", "lp", "src", "mt", "base_score")
    lines = (json.dumps({name: getattr(row, name) for name in fields}) for row in rows)
    Path("rows.jsonl").write_text("\n".join(lines))


@pytest.mark.parametrize("share", ["10%", 0.1, 20, "0.1"])
def test_a_share_takes_the_findings_and_then_the_lowest(stored, share):
    found = prudent.review_translations(delivery(), stored, review=share)
    assert found.to_read == [199, *range(19)]
    assert [n for n, score in enumerate(found.scores) if score.review] == [*range(19), 199]
    assert str(found).startswith("To read: 20 of 200 rows (10.0%)")


def test_critical_rows_that_do_not_fit_are_counted(stored):
    found = prudent.review_translations(delivery()[-1:] * 5, stored, review=2)
    assert "3 more rows with a critical finding did not fit" in found.summary


def test_nothing_to_translate_passes_whatever_its_score(stored):
    kept = Segment("%d MHz", "%d MHz", lp="en-de", base_score=-9)
    found = prudent.review_translations([kept, *delivery(3)], stored, below=-0.5)
    assert (found.scores[0].rank, found.scores[0].review, found.to_read) == (4, False, [3])


@pytest.mark.parametrize(("bad", "rate"), [(22, 0.1), (60, 0.1), (60, 0.3), (300, 0.05)])
def test_the_cut_is_the_shortest_that_keeps_the_promise(bad, rate):
    unread = bad - rows_to_read(range(1, bad + 1), rate, 0.1)
    assert binom.cdf(unread, bad, rate) <= 0.1 < binom.cdf(unread + 1, bad, rate)
    for everyone in (bad + 9, 2 * bad, 50 * bad):  # the exact chance of failing, in a delivery
        assert hypergeom.cdf(unread, everyone, int(rate * everyone) + 1, bad) <= 0.1


def test_a_miss_rate_reads_labels_by_id(cli, stored):
    write(delivery())
    labels = (f"r{n},{'yes' if n < 120 else 'no'}" for n in range(0, 200, 3))
    Path("labels.csv").write_text("\n".join(["id,bad", *labels]))
    asked = ["--miss-rate", "10%", "--labels", "labels.csv"]
    result = cli("metric", "score", "rows.jsonl", "--metric", stored, *asked)
    # Of 40 bad rows 1 may stay unread (8.0% by chance, and 2 are 22%), so r114 is the last read.
    assert [row["id"] for row in result.rows if row["review"]][-2:] == ["r114", "r199"]
    assert "With 90% confidence, at most 10% of the bad rows" in result.err


@pytest.mark.parametrize(
    ("labelled", "said"),
    [
        (range(0), "needs labels"),
        (range(0, 200, 10), "at least 22 rows must be labelled bad, and 20 are"),
        (range(60), "not drawn at random"),
    ],
)
def test_labels_that_cannot_bound_the_misses_are_refused(stored, labelled, said):
    rows = [replace(r, correct=n % 2) if n in labelled else r for n, r in enumerate(delivery())]
    with pytest.raises(prudent.PrudentError, match=said):
        prudent.review_translations(rows, stored, miss_rate=0.1)


def test_random_labels_are_not_taken_for_chosen_ones():
    random = np.random.default_rng(0)
    draws = (random.choice(500, size, replace=False) + 1 for size in range(1, 501))
    assert not any(are_from_the_top(list(ranks), 500) for ranks in draws)


@pytest.mark.parametrize("share", ["0", "150%", "ten", "-0.1"])
def test_a_share_that_is_none_is_refused(cli, share):
    write(delivery(2))
    assert "such as 10%" in cli("metric", "score", "rows.jsonl", f"--review={share}").error


def test_the_page_and_the_sheet_give_the_texts_and_the_reasons(cli, stored):
    write(delivery(10))
    asked = ["--review", "3", "--report", "page.html", "-o", "sheet.csv"]
    assert cli("metric", "score", "rows.jsonl", "--metric", stored, *asked).status == 0
    page, shown = HTMLParser(), []
    page.handle_data = lambda text: shown.append((page.lasttag, text))
    page.feed(Path("page.html").read_text("utf-8"))
    assert [text for tag, text in shown if tag == "bdi" and text.strip()] == ["r9", "r0", "r1"]
    assert ("mark", "40") in shown
    assert WRONG[1] in "".join(text for _, text in shown)
    last = [*csv.DictReader(Path("sheet.csv").read_text("utf-8").splitlines())][-1]
    assert (last["rank"], last["src"], last["mt"]) == ("1", *WRONG)
    assert last["reason"] == "number (critical): the number “40” stands where the source has “14”"


def test_sentences_are_aligned_across_a_merge_and_an_abbreviation():
    source = "Dr. Lee came at 9 on Monday. The room was cold. It was dark too. Then Anna spoke."
    target = "Dr. Lee kam am Montag um 9 Uhr. Der Raum war kalt und dunkel war er auch. "
    target += "Dann sprach Anna."
    assert [(source[a:b][-9:], target[c:d][-9:]) for (a, b), (c, d) in aligned(source, target)] == [
        ("n Monday.", "um 9 Uhr."),
        ("dark too.", " er auch."),
        ("na spoke.", "ach Anna."),
    ]


def test_a_wrapped_message_is_aligned_as_one_sentence():
    source = "The following paths hold changes that can\nnot be found on any remote."
    translation = "Die folgenden Pfade enthalten nirgends\nauffindbare Änderungen."
    assert aligned(source, translation) == [((0, len(source)), (0, len(translation)))]
