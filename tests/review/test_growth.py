"""A translation that is stuck in a loop takes time in proportion to its length."""

import errno
import tempfile

import pytest

import prudent
from prudent.core.segment import Segment
from prudent.review import coverage, numbers
from prudent.review.checking import pair_of
from prudent.text import language
from prudent.text.scanning import read_values


@pytest.mark.parametrize("unit", ["\n", ". ", ".\n"])
def test_cutting_into_sentences_measures_each_character_about_once(unit, monkeypatch):
    measured, size_of = [], coverage.size_of
    monkeypatch.setattr(coverage, "size_of", lambda t: measured.append(len(t)) or size_of(t))
    text = "Bitte" + unit * 2000 + "X"
    assert coverage.sentence_spans(text) == [(0, len(text))]
    assert sum(measured) <= 2 * len(text)


def test_a_list_of_scaled_numbers_is_not_added_up_but_a_falling_scale_is():
    def values(text):
        return [set(value.candidates) for value in read_values(text, "en")]

    counts = [2**power for power in range(1, 9)]
    listed = values(" ".join(f"{count} million" for count in counts))
    assert listed == [{count * 10**6} for count in counts]
    assert 2_300_000 in values("2 million 300 thousand")[0]


def test_a_translation_is_searched_once_for_a_number_that_its_source_repeats(monkeypatch):
    sought, search = [], numbers._is_in_words
    monkeypatch.setattr(numbers, "_is_in_words", lambda *a: sought.append(a[0]) or search(*a))
    pair = pair_of(Segment("Take 5, " * 300, "Nimm es, " * 300 + "fünffach", lp="en-de"))
    assert not list(numbers.number_findings(pair))
    assert sought == [5]


def test_a_full_temporary_folder_is_named(monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    with pytest.raises(prudent.ModelError, match=f"'{tempfile.gettempdir()}': No space.*TMPDIR"):
        language._identifier.__wrapped__()
