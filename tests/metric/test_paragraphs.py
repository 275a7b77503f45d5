"""Paragraphs, several references and the cap of a critical finding, against rows scored alone."""

from dataclasses import replace
from pathlib import Path

import pytest

import prudent
from prudent.metric.rows import read_rows
from prudent.text import VERSION

SOURCES = ["A b c d e f g h a b c d e!", "H g f e d c b a h g f e d!", "C c d d e e f f g g h h a!"]
SOUND = ["A b c d a b c d a b d c a!", "D c b a d b c a b d a c b!", "B a d c b d a c d a b c d!"]
POOR = "Bad a bad bad c bad d bad b!"


@pytest.fixture(scope="module")
def metric(trained):
    loaded = prudent.load_metric(trained)
    # With no scale, no finding lowers a score.
    record = {"follows_checks": True, "by_sentence": True, "reading version": VERSION}
    return replace(loaded, record=record)


def test_a_paragraph_gets_the_score_of_its_worst_sentence(metric):
    translations = [SOUND[0], POOR, SOUND[2]]
    alone = [found.score for found in metric.score(zip(SOURCES, translations, SOUND, strict=True))]
    [whole] = metric.score([tuple(map(" ".join, (SOURCES, translations, SOUND)))], lp="xx-yy")
    assert whole.score == pytest.approx(min(alone), abs=1e-4)
    assert " ".join(translations)[slice(*whole.weakest)] == translations[alone.index(min(alone))]
    assert not whole.guaranteed


def test_a_text_past_the_encoders_limit_is_read_whole_in_parts(metric):
    source, start = " ".join("abcdefgh" * 20), " ".join("abcdbadcacbdcabdadcb" * 6)
    row = prudent.Segment(source, start + " bad" * 40, source)
    [parts] = read_rows(metric._predictor, {"by_sentence": True}, [row]).parts
    for side in ("src", "mt", "ref"):
        assert " ".join(getattr(part, side) for part in parts) == getattr(row, side)
        assert max(len(getattr(part, side).split()) for part in parts) <= 44


def test_every_reference_counts(cli, trained, metric):
    files = {"src": "e f g h", "mt": "a b c d", "one": "a b c d", "two": " ".join("dcba" * 8)}
    for name, text in files.items():
        Path(name).write_text(text)
    texts = ["metric", "score", "--metric", trained, "-s", "src", "-t", "mt"]
    [both] = cli(*texts, "-r", "one", "-r", "two").rows
    rows = [(files["src"], files["mt"], files[name]) for name in ("one", "two")]
    one, two = (found.score for found in metric.score(rows))
    assert abs(one - two) > 1e-3
    assert both["score"] == pytest.approx((one + two) / 2, abs=1e-4)


def test_a_critical_finding_lowers_the_score_and_voids_the_guarantee(metric):
    checked = replace(metric, record={**metric.record, "scale": [0, 1]})
    rows = [("a b c d 140", f"d c b a {number}", "a b c d") for number in (140, 410)]
    (right, wrong), (same, before) = (one.score(rows, lp="xx-yy") for one in (checked, metric))
    assert (right, right.guaranteed) == (same, True)
    assert (wrong.guaranteed, wrong.flags) == (False, ("number",))
    assert wrong.score < min(before.score - 0.5, -0.75)
    assert wrong.high == pytest.approx(before.high)
