import json
from pathlib import Path

import pytest
from scipy import stats

import prudent
from prudent.metric import scoring
from tests.support.files import write_jsonl
from tests.support.translations import as_rows, scored

ANNOTATIONS = """system\tdoc\tdoc_id\tseg_id\trater\tsource\ttarget\tcategory\tseverity
A\td\t1\t1\tr1\t"Go, he said\t<v>Geh</v> er\tAccuracy/Mistranslation\tMajor
A\td\t1\t1\tr2\t"Go, he said\tGeh er\tNo-error\tno-error
A\td\t1\t1\tr1\t"Go, he said\tGeh<v> </v>er\tFluency/Punctuation\tMinor
B\td\t1\t1\tr1\t"Go, he said\tXyz\tNon-translation!\tMajor
B\td\t1\t2\tr1\tYes\tJa\tStyle/Awkward\tMinor
"""


def lines(name, texts):
    Path(name).write_text("".join(f"{text}\n" for text in texts))
    return name


def test_native_formats_are_read_as_they_are(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
        return prudent.read_segments(tmp_path / name, **options)

    first, *others = read("mqm.tsv", ANNOTATIONS, lp="EN_de")
    assert (first.src, first.mt, first.scores, first.lp) == (
        '"Go, he said',
        "Geh er",
        (-5.1, 0),
        "en-de",
    )
    assert [row.score for row in (first, *others)] == [-2.55, -25, -1]
    header = "index\toriginal\ttranslation\tscores\tmean\tz_scores\tz_mean\n"
    [row] = read("qe.tsv", header + '0\t"Hi\tHallo\t[20, 40]\t30\t[-1.0, 0.5]\t-0.25\n')
    assert (row.src, row.score, row.scores) == ('"Hi', -0.25, (-1, 0.5))
    [row] = read(
        "own.csv", 'Quelle;Ziel;ref;score\n"a; b";;c;0,5\n', columns={"src": "Quelle", "mt": "Ziel"}
    )
    assert (row.src, row.mt, row.ref, row.score) == ("a; b", "", "c", 0.5)


def test_plain_text_is_scored_and_flagged(cli, trained):
    sources, long = ["a b c", "e f", "the shop is closed", "a"], "b " * 60
    files = [
        "-s",
        lines("s", sources),
        "-t",
        lines("t", ["bad bad", "", "The shop is closed.", long]),
        "-r",
        lines("r", sources),
    ]
    result = cli("metric", "score", *files, "--metric", trained, "--lp", "xx-yy", "--below", -3)
    assert [row["flags"] for row in result.rows] == [[], ["empty"], ["copy"], ["repetition"]]
    assert all(row["low"] < row["score"] < row["high"] for row in result.rows)
    assert [row["review"] for row in result.rows] == [
        result.rows[0]["chance_below"] >= 0.5,
        True,
        True,
        True,
    ]
    assert cli("metric", "score", *files, "--metric", trained, "-o", "out.csv").status == 0
    assert Path("out.csv").read_text().startswith("id,system,lp,score,sigma,low,high,guaranteed")
    assert "add --overwrite" in cli("metric", "score", *files, "-o", "out.csv").error
    assert "needs references" in cli("metric", "score", *files[:4], "--metric", trained).error
    assert (
        "needs at least 999"
        in cli("metric", "score", *files, "--metric", trained, "--coverage", 0.999).error
    )
    lines("t", "abc")
    assert "t: it has 3 lines, and s has 4" in cli("metric", "score", *files).error


@pytest.mark.parametrize("flags", [[], ["--review", "10%"]])
def test_a_stopped_run_resumes_and_ends_as_an_unbroken_one(cli, trained, monkeypatch, flags):
    for module in ("metric.model", "api.translations"):
        monkeypatch.setattr(f"prudent.{module}.ROWS_A_SAVE", 8)
    write_jsonl(Path("in.jsonl"), as_rows(scored(30, seed=4)))
    line = ["metric", "score", "in.jsonl", "--metric", trained, *flags, "--overwrite", "-o"]
    assert cli(*line, "whole.csv").status == 0
    read, blocks, room = scoring.read_rows, [], [2]

    def stopping(predictor, record, rows):
        if len(blocks) == room[0]:
            raise KeyboardInterrupt
        blocks.append(len(rows))
        return read(predictor, record, rows)

    monkeypatch.setattr(scoring, "read_rows", stopping)
    assert cli(*line, "out.csv").status == 130
    room[0] = 3
    assert cli(*line, "out.csv", "--coverage", 0.8).status == 130  # which can use neither block
    room[0] = 99
    assert "kept 16 of 30 rows" in cli(*line, "out.csv").err
    assert blocks == [8, 8, 8, 8, 6]
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert not list(Path().glob(".out*"))


def test_a_metric_that_was_made_in_int8_scores_in_it(encoder, tmp_path):
    how = {"encoder": encoder, "epochs": 3, "dtype": "int8"}
    made, rows = prudent.train_metric(scored(200), tmp_path / "m", **how), scored(40, seed=2)
    metrics = made, *(prudent.load_metric(tmp_path / "m", dtype=d) for d in (None, "float32"))
    trained, opened, exact = ([found.score for found in m.score(rows)] for m in metrics)
    assert opened == pytest.approx(trained, abs=1e-3)
    assert 0.99 < stats.pearsonr(opened, exact)[0] < 1 - 1e-7
    with pytest.raises(prudent.InputError, match="int8 has no gradients"):
        prudent.train_metric(scored(200), fine_tune=True, **how)


def test_evaluate_agrees_with_scipy_and_leaves_out_what_was_seen(cli, trained):
    rows = as_rows(scored(60, seed=1))
    rows[0] |= {"mt": "<script>alert(1)</script>", "score": 99}
    write_jsonl(Path("new.jsonl"), rows)
    scores = cli("metric", "score", "new.jsonl", "--metric", trained).rows
    found = cli(
        "metric", "evaluate", "new.jsonl", "--metric", trained, "--json", "--report", "r.html"
    ).rows[0]
    human = [row["score"] for row in rows]
    errors = [abs(q - row["score"]) for q, row in zip(human, scores, strict=True)]
    assert found["pps"] == pytest.approx(stats.pearsonr(human, [r["score"] for r in scores])[0])
    assert found["pairs"]["xx-yy"]["ups"] == pytest.approx(
        stats.pearsonr(errors, [r["sigma"] for r in scores])[0]
    )
    assert "&lt;script&gt;" in Path("r.html").read_text()
    write_jsonl(Path("old.jsonl"), as_rows(scored(900)))
    result = cli("metric", "evaluate", "old.jsonl", "--metric", trained, "--json")
    assert result.rows[0]["rows"] == 90
    assert "left out 810 of 900" in result.err


def test_compare_is_paired_and_identical_systems_never_differ(cli, trained):
    rows = scored(50, seed=8)
    files = ["-s", lines("s", [r.src for r in rows]), "-r", lines("r", [r.ref for r in rows])]
    for name, tail in (("one", ""), ("twin", ""), ("worse", " bad")):
        files += ["-t", lines(name, [row.mt + tail for row in rows])]
    found = cli("metric", "compare", *files, "--metric", trained, "--json").rows[0]
    verdicts = {(d["better"], d["worse"]): d["significant"] for d in found["differences"]}
    assert verdicts == {("one", "twin"): False, ("one", "worse"): True, ("twin", "worse"): True}
    assert found["systems"][0]["low"] < found["systems"][2]["high"]  # unpaired, they overlap
    assert "Behind the best" in cli("metric", "compare", *files, "--metric", trained).out


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"score": "good"}, [], "in.jsonl, line 1: score must be a finite number, not 'good'"),
        ({"scores": None, "score": None}, [], "there is no human score"),
        ({"src": ""}, [], "a score and no source"),
        ({"scores": [1]}, ["--method", "kl"], "no row has more than one annotator"),
        ({}, ["--method", "mc-dropout", "--passes", 1], "passes must be at least 2"),
        ({}, ["--method", "mc-dropout", "--dropout", 0], "needs a model with dropout"),
        ({}, ["--dup-loss", "abs"], "applies only to the method dup"),
        ({}, [], "too few rows"),
    ],
)
def test_training_refuses_with_one_message(cli, change, flags, message):
    write_jsonl(Path("in.jsonl"), [row | change for row in as_rows(scored(12))])
    assert message in cli("metric", "train", "in.jsonl", "-o", "m", *flags).error
    assert not Path("m").exists()


def test_a_damaged_or_newer_metric_says_so(cli, trained):
    write_jsonl(Path("in.jsonl"), as_rows(scored(30, seed=3)))
    assert cli("metric", "calibrate", "in.jsonl", "--metric", trained, "-o", "m").status == 0
    Path("m/heads.safetensors").write_bytes(b"cut")
    assert "damaged or incomplete" in cli("metric", "score", "in.jsonl", "--metric", "m").error
    Path("m/prudent.json").write_text(json.dumps({"kind": "metric", "format_version": 99}))
    assert "upgrade Prudent" in cli("metric", "score", "in.jsonl", "--metric", "m").error
