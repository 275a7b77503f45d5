import csv
import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prudent
from prudent import Belief, Origin, Policy, Sample, Sampling
from tests.support.files import write_jsonl

STORED = Path(__file__).parent / "stored"
WHOLE = Belief(
    [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Who?"}],
    [
        "bare",
        Sample(
            "Elmo",
            token_logprobs=[-0.5, -0.25],
            token_entropies=[1.5, 0.5],
            token_ids=[7, 2],
            logprob_kind="raw",
            finish="stop",
        ),
        Sample("", refusal="No.", caveat="odd", extra={"system": "B"}),
    ],
    id="q1",
    context="A passage.",
    references=["Elmo"],
    candidates=["Elmo", "Oscar"],
    response="Elmo",
    correct=True,
    origin=Origin(
        "m",
        Sampling(n=3, top_p=0.9, stop=("\n",)),
        revision="abc",
        dtype="float32",
        endpoint="http://localhost/v1",
        caveats=("cut",),
    ),
    extra={"topic": {"tags": ["a", 1]}},
)


def test_files_of_format_version_one_open_whole():
    assert list(prudent.read_beliefs(STORED / "belief-1.jsonl")) == [WHOLE]
    sampling = Sampling(n=20, template="Q: {prompt}")
    expected = Policy(
        model="m",
        sampling=sampling,
        rule="mbr",
        utility="chrf",
        quantifier="non-contradiction",
        threshold=0.5,
        hedge="postfix",
    ).replace(meaning="nli-plain", extract=None, checks=False, grounding=False)
    assert Policy.load(STORED / "policy-1.json") == expected.replace(precision="float32")


@given(
    text=st.text(st.characters()) | st.sampled_from(["\ud800", "\u2028", "\ufeff", "\x85", "\r"])
)
def test_any_text_survives_storage(tmp_path_factory, text):
    beliefs = [
        WHOLE,
        Belief(text, [text], id=text, extra={"extra": text, "error": "x", "answer": 1}),
    ]
    path = tmp_path_factory.getbasetemp() / "beliefs.jsonl.gz"
    prudent.write_beliefs(path, beliefs)
    assert list(prudent.read_beliefs(path)) == beliefs
    assert len(gzip.decompress(path.read_bytes()).decode().splitlines()) == 2


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def beliefs():
        yield Belief("new")
        raise KeyboardInterrupt

    prudent.write_beliefs(tmp_path / "b.jsonl", [WHOLE])
    with pytest.raises(KeyboardInterrupt):
        prudent.write_beliefs(tmp_path / "b.jsonl", beliefs())
    assert list(prudent.read_beliefs(tmp_path / "b.jsonl")) == [WHOLE]
    assert [path.name for path in tmp_path.iterdir()] == ["b.jsonl"]


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_cells_stay_text(cli, name, separator):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "-5", 'a "b",\tc\nd']
    write_jsonl("in.jsonl", [{"id": "=id", "samples": [text, text]} for text in texts])
    assert cli("decide", "in.jsonl", "-o", name).status == 0
    with Path(name).open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter=separator))
    assert [row["text"] for row in rows] == [f"'{text}" for text in texts[:4]] + texts[4:]
    assert (rows[0]["id"], float(rows[0]["score"])) == ("'=id", pytest.approx(100))


def test_beliefs_written_as_csv_read_back(cli, endpoint):
    write_jsonl("in.jsonl", [{"id": "a", "prompt": "=1+1?", "references": ["2"], "level": 3}])
    for name in ("b.csv", "b.jsonl"):
        assert cli("sample", "in.jsonl", "-n", 2, "-o", name, *endpoint.flags).status == 0
    assert list(prudent.read_beliefs("b.csv")) == list(prudent.read_beliefs("b.jsonl"))


def test_line_output_never_shifts_a_row(cli):
    texts = ["one\ntwo", "", "a\u2028b\r\nc", "last"]
    write_jsonl("in.jsonl", [{"samples": [text]} for text in texts])
    result = cli("decide", "in.jsonl", "--format", "lines")
    assert result.out.splitlines() == ["one two", "", "a b c", "last"]
    assert "line breaks" in result.err
    assert [row["text"] for row in cli("decide", "in.jsonl").rows] == texts


def test_a_stored_certificate_still_holds_and_answers_as_it_did():
    """If this fails, a scorer or rule has changed: raise its version, and expect uncertified."""
    policy = Policy.load(STORED / "policy-1-calibrated.json")
    answer = prudent.answer(Belief("q", ["gold", "gold", "tin"] * 3 + ["x"]), policy=policy)
    assert (answer.certified, answer.samples_used) == (True, 8)
    assert answer.confidence == pytest.approx(0.670405, abs=1e-6)


def test_another_programs_field_named_tokens_passes_through(tmp_path):
    write_jsonl(tmp_path / "in.jsonl", [{"samples": [{"text": "x", "tokens": [7, 2]}]}])
    [belief] = prudent.read_beliefs(tmp_path / "in.jsonl")
    assert (belief.samples[0].tokens, belief.samples[0].extra) == (None, {"tokens": [7, 2]})


def test_a_metric_and_a_probe_of_format_version_one_give_what_they_gave():
    rows = [("a b c d 9x1", "bad a bad bad", "a b c c"), ("d e f g 9x2", "a b d c", "c d a a")]
    found = prudent.load_metric(STORED / "metric-1").score(rows, lp="xx-yy")
    figures = [figure for row in found for figure in (row.score, row.sigma, row.high)]
    assert figures == pytest.approx(
        [-2.73906, 0.84195, -1.33004, -1.59646, 0.84141, -0.18836], abs=1e-4
    )
    model = prudent.load_model(STORED / "probe-1")
    said = prudent.quantify(Belief("a b", ["c"]), "probe", model=model, meaning="lexical")
    assert said == pytest.approx(0.48028, abs=1e-4)


@pytest.fixture
def small_limits(monkeypatch):
    for module in ("opening", "output"):
        monkeypatch.setattr(f"prudent.formats.{module}.MAX_LINE", 5000)
    monkeypatch.setattr("prudent.formats.records.MOST_CONTAINERS", 500)


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.csv"])
@pytest.mark.parametrize("large", ["ü" * 1500, "[" * 300])
def test_a_result_that_could_not_be_read_back_fails_alone(tmp_path, small_limits, name, large):
    write_jsonl(prompts := tmp_path / "in.jsonl", [{"prompt": p} for p in ("a", "large", "b")])

    def model(prompt):
        return large if "large" in str(prompt) else "small"

    assert prudent.run_file("sample", prompts, tmp_path / name, model=model, n=2).failed == 1
    found = [(belief.prompt, belief.texts) for belief in prudent.read_beliefs(tmp_path / name)]
    assert found == [("a", ("small",) * 2), ("large", ()), ("b", ("small",) * 2)]


def test_a_belief_that_could_not_be_read_back_replaces_no_file(tmp_path, small_limits):
    prudent.write_beliefs(path := tmp_path / "b.jsonl", [Belief("Q?", ["x" * 4900])])
    with pytest.raises(prudent.InputError, match="could not be read back"):
        prudent.write_beliefs(path, [Belief("Q?", ["x" * 5000])])
    assert [belief.texts for belief in prudent.read_beliefs(path)] == [("x" * 4900,)]


def test_the_deepest_field_that_is_read_is_also_read_back(tmp_path):
    (path := tmp_path / "b.jsonl").write_text('{"prompt": "Q?", "x": ' + "[" * 64 + "]" * 64 + "}")
    prudent.write_beliefs(path, beliefs := list(prudent.read_beliefs(path)))
    assert list(prudent.read_beliefs(path)) == beliefs


def test_a_policy_that_could_not_be_read_back_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("prudent.formats.documents._MAX_BYTES", 100)
    with pytest.raises(prudent.InputError, match="over the limit of 100 bytes"):
        Policy().save(tmp_path / "policy.json")
    assert not any(tmp_path.iterdir())
