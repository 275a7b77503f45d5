"""The kernels against sacreBLEU, rouge-score and brute force."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

import prudent
from prudent.utilities import lexical, tokens
from tests.support.files import sentences

AWKWARD = [
    *"ab1.,-' \n\t\r\x1c\xa0\u2028(!“€今天。ア😀\u0301\ud800",
    "&amp;",
    "&lt;",
    "<skipped>",
    "-\n",
]
TEXT = st.one_of(
    st.text(max_size=30),
    st.lists(st.sampled_from(AWKWARD), max_size=25).map("".join),
    st.builds(lambda unit, times: unit * times, st.text("ab .", max_size=4), st.integers(0, 60)),
)
POOL = st.lists(TEXT, min_size=1, max_size=5)
TOKENIZERS = ["13a", "zh", "intl", "char", "none"]


@cache
def peer(name, tokenizer=None):
    if name == "bleu":
        return BLEU(tokenize=tokenizer, effective_order=True)
    return CHRF(word_order=name.count("+"))


def peer_matrix(metric, candidates, samples):
    return np.array([[metric.sentence_score(h, [r]).score for r in samples] for h in candidates])


@pytest.mark.parametrize(
    ("candidate", "sample", "expected"),
    [
        ("The cat sat.", "The cat sat down.", [61.014971, 62.812449, 49.760939]),
        ("The cat sat down.", "The cat sat.", [78.978568, 79.055568, 42.728701]),
        ("ab", "abc", [63.636364, 42.424242, 0]),
        ("a b c d", "a b x d", [27.083333, 36.111111, 35.355339]),
        ("", "", [0, 0, 0]),
    ],
)
def test_worked_examples(candidate, sample, expected):
    found = [
        prudent.utility(n).matrix([candidate], [sample])[0, 0] for n in ("chrf", "chrf++", "bleu")
    ]
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "tokenizer"), [("chrf", None), ("chrf++", None), *(("bleu", t) for t in TOKENIZERS)]
)
@settings(max_examples=150)
@given(candidates=POOL, samples=POOL)
def test_equals_sacrebleu_on_any_text(name, tokenizer, candidates, samples):
    samples = [*samples, candidates[0], samples[0]]
    found = prudent.utility(name, tokenizer=tokenizer).matrix(candidates, samples)
    assert found == pytest.approx(peer_matrix(peer(name, tokenizer), candidates, samples), abs=1e-6)


@pytest.mark.parametrize("tokenizer", ["13a", "zh"])
@settings(max_examples=600)
@given(text=st.text("a1.,- \n", max_size=10))
def test_digits_and_stops_split_as_in_sacrebleu(tokenizer, text):
    assert (
        tokens.bleu_splitter(tokenizer)(text)
        == peer("bleu", tokenizer).tokenizer(text.rstrip()).split()
    )


def test_every_character_is_chinese_or_not_as_in_sacrebleu():
    text = "x".join(map(chr, [*range(0x10000), *range(0x1FFF0, 0x20010), *range(0x2F7F0, 0x2F810)]))
    assert tokens.bleu_splitter("zh")(text) == peer("bleu", "zh").tokenizer(text).split()


@settings(max_examples=100)
@given(pool=POOL)
def test_chrf_of_a_pool_with_itself_equals_sacrebleu(pool):
    pool = [*pool, pool[0]]
    found = prudent.utility("chrf").matrix(pool, pool)
    assert found == pytest.approx(peer_matrix(peer("chrf"), pool, pool), abs=1e-6)


def test_chrf_of_thousands_of_distinct_characters_equals_sacrebleu():
    codes = np.random.default_rng(0).zipf(1.2, (20, 400)) % 20_000 + 0x4E00
    pool = ["".join(map(chr, row)) + "\u3000\t" for row in codes]
    found = prudent.utility("chrf").matrix(pool, pool)
    assert found[::6] == pytest.approx(peer_matrix(peer("chrf"), pool[::6], pool), abs=1e-6)


@pytest.mark.parametrize("name", ["chrf", "chrf++", "bleu"])
@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_large_pool_in_blocks_and_threads(name, threads, monkeypatch):
    monkeypatch.setattr(lexical, "_BLOCK_PAIRS", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    pool = sentences(300, longest=20)
    found = prudent.utility(name).matrix(pool, pool)
    assert found[::23, ::7] == pytest.approx(
        peer_matrix(peer(name), pool[::23], pool[::7]), abs=1e-6
    )


@pytest.mark.parametrize("name", ["rouge-1", "rouge-2", "rouge-3", "rouge-4", "rouge-l"])
@settings(max_examples=40)
@given(
    pool=st.lists(
        st.lists(st.sampled_from(["a", "B", "cc,", "7"]), max_size=40).map(" ".join),
        min_size=1,
        max_size=4,
    ),
    times=st.sampled_from([1, 5]),  # past one and two machine words
)
def test_rouge_equals_googles_on_english(name, pool, times):
    pool = [f"{text} " * times for text in [*pool, pool[0]]]
    key = name.replace("-l", "L").replace("-", "")
    expected = [[RougeScorer([key]).score(r, h)[key].fmeasure for r in pool] for h in pool]
    assert prudent.utility(name).matrix(pool, pool) == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("candidate", "sample", "expected"),
    [
        ("the cat down", "the cat sat down", 6 / 7),
        ("Кошка спит", "кошка ест", 1 / 2),
        ("今天下雨。", "今天晴。", 4 / 7),
        ("नमस्ते दुनिया", "नमस्ते", 2 / 3),
    ],
)
def test_rouge_reads_any_script(candidate, sample, expected):
    assert prudent.utility("rouge-l").matrix([candidate], [sample])[0, 0] == pytest.approx(expected)


@given(candidates=POOL, samples=POOL)
def test_exact_match(candidates, samples):
    expected = [[float(h == r) for r in samples] for h in candidates]
    assert prudent.utility("exact").matrix(candidates, samples).tolist() == expected


@pytest.mark.parametrize("name", ["chrf", "chrf++", "bleu", "rouge-2", "rouge-l", "exact"])
def test_declared_range_and_symmetry_hold(name):
    utility, pool = prudent.utility(name), sentences(30)
    scores = utility.matrix(pool, pool)
    assert utility.range[0] <= scores.min()
    assert scores.max() == pytest.approx(utility.range[1])
    assert np.allclose(scores, scores.T) == utility.symmetric
    assert utility.matrix([], pool).shape == (0, 30)
    assert utility.matrix(pool, []).shape == (30, 0)


def test_the_default_tokenizer_on_chinese_gets_a_note(caplog):
    prudent.utility("bleu").matrix(["今天下雨。"], ["今天下雪。"])
    assert "tokenizer zh" in caplog.text


@pytest.mark.parametrize("pool", ["cat", [["cat"]], [None]])
def test_swapped_nesting_is_refused(pool):
    with pytest.raises(prudent.InputError, match="candidates"):
        prudent.utility("chrf").matrix(pool, ["cat"])


def test_kernels_compile_once_in_an_install_that_cannot_be_written(tmp_path):
    copy = tmp_path / "site" / "prudent"
    shutil.copytree(
        Path(prudent.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "utilities" / "__pycache__").touch()  # unlike a permission, this stops root too
    environment = os.environ | {"PYTHONPATH": str(copy.parent), "XDG_CACHE_HOME": str(tmp_path)}
    environment |= {"HOME": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    code = "import prudent; print(prudent.utility('chrf').matrix(['ab'], ['abc'])[0, 0])"
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True
        )
        for _ in range(2)
    )
    assert float(first.stdout) == float(second.stdout) == pytest.approx(63.636364)
    assert first.stderr.count("compiling") == 1
    assert second.stderr == ""


@given(POOL, POOL)
def test_chrf_without_numba_has_every_bit_of_the_kernels(candidates, samples):
    for columns in (samples, candidates):  # a square matrix has a kernel of its own
        found = lexical.chrf_matrix(candidates, columns)
        assert found.tolist() == lexical.ChrF().matrix(candidates, columns).tolist()
        assert found == pytest.approx(peer_matrix(peer("chrf"), candidates, columns))


def test_chrf_of_a_large_pool_is_sacrebleus_too():
    pool = [f"Item {number} of the list" for number in range(40)]
    assert lexical.chrf_matrix(pool[:2], pool) == pytest.approx(
        peer_matrix(peer("chrf"), pool[:2], pool)
    )
