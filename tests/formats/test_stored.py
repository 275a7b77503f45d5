"""Every stored example opens whole, and keeps its certificate only if its scorer is unchanged."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

import prudent
from prudent import Belief, Policy
from prudent.metric.loading import folder_of
from tests.support.files import read_jsonl, write_jsonl
from tests.support.translations import as_rows, scored

STORED = Path(__file__).parent / "stored"
CERTIFIED, LAPSED, NEVER = "certified", "lapsed", "never calibrated"
POLICIES = {
    "policy-1.json": NEVER,
    "policy-1-calibrated.json": CERTIFIED,
    "policy-1-comet.json": CERTIFIED,
    "policy-2-cascade.json": CERTIFIED,
    "policy-2-groups.json": CERTIFIED,
    "policy-2-sets.json": CERTIFIED,
    "policy-3-claims.json": LAPSED,
    "policy-4.json": CERTIFIED,
    "62d6b9b/policy.json": CERTIFIED,
    "62d6b9b/states-policy.json": CERTIFIED,
    "b3634fe/cascade-policy.json": CERTIFIED,
    "b3634fe/claims-policy.json": LAPSED,
    "b3634fe/default-policy.json": LAPSED,
    "b3634fe/lexical-policy.json": LAPSED,
    "b3634fe/plain-policy.json": CERTIFIED,
    "b3634fe/regex-policy.json": CERTIFIED,
    "b3634fe/sequential-policy.json": CERTIFIED,
    "b3634fe/unfitted-policy.json": NEVER,
}
STAYS_GUARANTEED = {
    "metric-1": True,
    "metric-2": False,
    "metric-3": False,
    "metric-4": False,
    "62d6b9b/metric": True,
    "b3634fe/metric": False,
}
PLAIN = "--meaning lexical --extract none"


@pytest.fixture
def released(cli, tmp_path):
    shutil.copytree(STORED / "b3634fe", tmp_path, dirs_exist_ok=True)
    return lambda line: cli(*line.split())


def decisions(rows):
    return [(r["answer"], pytest.approx(r["confidence"]), r["certified"]) for r in rows]


def test_every_stored_policy_is_listed():
    found = {str(path.relative_to(STORED)) for path in STORED.rglob("*policy*.json")}
    assert found == POLICIES.keys()


@pytest.mark.real_model
@pytest.mark.parametrize(("name", "fate"), POLICIES.items())
def test_a_policy_opens_whole_and_says_whether_it_is_certified(name, fate, tmp_path, monkeypatch):
    monkeypatch.chdir((path := STORED / name).parent)
    stored, policy = json.loads(path.read_text()), Policy.load(path)
    policy.save(tmp_path / "again.json")
    assert Policy.load(tmp_path / "again.json") == policy
    assert (policy.threshold, policy.sampling.n) == (stored["threshold"], stored["sampling"]["n"])
    if fate == NEVER:
        assert policy.calibration is None
        return
    assert policy.calibration.calibrator.weights == stored["calibration"]["calibrator"]["weights"]
    belief = Belief("Q?", ["It is gold."] * policy.sampling.n, extra={"topic": "easy"})
    then = [belief] if policy.calibration.then else None
    why = prudent.Pipeline(policy, then=then).why_uncertified(None if policy.model else belief)
    assert why is None if fate == CERTIFIED else "prudent calibrate LABELLED --policy" in why


@pytest.mark.parametrize("name", ["plain", "regex", "sequential"])
def test_a_certificate_that_survives_gives_the_same_answers(released, name):
    found = released(f"answer beliefs.jsonl --policy {name}-policy.json").rows
    assert decisions(found) == decisions(read_jsonl(f"{name}-answers.jsonl"))


def test_the_command_that_a_lapsed_policy_names_certifies_it_again(released):
    answering = "answer beliefs.jsonl --policy lexical-policy.json"
    [*_, row] = released(answering).rows
    assert (row["certified"], row["confidence_kind"]) == (False, "calibrated")
    command = row["notes"][-1].split("`")[1].removeprefix("prudent ")
    named = command.replace("LABELLED", "labelled.jsonl").replace("POLICY", "lexical-policy.json")
    assert released(named).status == 0
    assert all(row["certified"] for row in released(answering).rows)


def test_an_edited_cascade_gets_no_new_seal(released):
    stored = json.loads((path := Path("cascade-policy.json")).read_text())
    stored["calibration"]["then"]["passed"] = 0.5
    path.write_text(json.dumps(stored))
    rows = released("answer labelled.jsonl --policy cascade-policy.json --then large.jsonl").rows
    assert not any(row["certified"] for row in rows)


def test_a_sequential_calibration_goes_on(released):
    flags = f"--risk 0.3 {PLAIN} --sequential -o sequential-policy.json"
    assert released(f"calibrate labelled.jsonl {flags}").status == 0
    assert Policy.load("sequential-policy.json").calibration.ledger.tries == 2


def test_a_sheet_of_marks_still_certifies(released):
    flags = "--marks marks.csv --risk 0.3 -o marked.json"
    assert released(f"calibrate labelled.jsonl {flags}").status == 0
    assert Policy.load("marked.json").calibration.labels == "marks"


@pytest.mark.parametrize(
    ("name", "command"), [("picks", "decide"), ("plain", f"answer {PLAIN} -q agreement")]
)
def test_a_run_whose_scorer_is_unchanged_resumes(released, name, command):
    result = released(f"{command} beliefs.jsonl -o {name}.jsonl")
    assert (result.status, "kept 3 of 6 rows" in result.err) == (0, True), result.err
    found, due = (
        [r | {"text": ""} for r in read_jsonl(f"{p}{name}.jsonl")] for p in ("", "whole-")
    )
    assert found == due


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("name", "command"), [("answers", "answer"), ("hedged", "hedge"), ("scores", "quantify")]
)
def test_any_other_run_keeps_its_rows_and_is_not_mixed(released, name, command):
    before = Path(f"{name}.jsonl").read_bytes()
    assert "--overwrite" in released(f"{command} beliefs.jsonl -o {name}.jsonl").error
    assert Path(f"{name}.jsonl").read_bytes() == before


def test_a_metric_and_a_structure_give_the_same_results(released):
    found = released("metric score segments.jsonl --metric metric").rows
    due = read_jsonl("segment-scores.jsonl")
    assert [r["score"] for r in found] == pytest.approx([r["score"] for r in due], abs=1e-4)
    [pick] = released("decide pool.jsonl --rule structure-weights --structure structure").rows
    assert pick["index"] == read_jsonl("structure-picks.jsonl")[0]["index"]


def scoring(cli, metric, *pairs):
    """Score one usual row for each language pair."""
    rows = [{"src": "a b c d", "mt": "d c b a", "ref": "a d a d", "lp": lp} for lp in pairs]
    write_jsonl("rows.jsonl", rows)
    return cli("metric", "score", "rows.jsonl", "--metric", metric)


def test_every_stored_metric_is_listed():
    found = {str(path.parent.relative_to(STORED)) for path in STORED.rglob("heads.safetensors")}
    assert found == STAYS_GUARANTEED.keys()


@pytest.mark.parametrize(("name", "stays"), STAYS_GUARANTEED.items())
def test_a_metric_gives_intervals_and_says_whether_they_are_guaranteed(cli, name, stays):
    result = scoring(cli, STORED / name, "xx-yy", "xx-yy")
    assert [(r["low"] < r["high"], r["guaranteed"]) for r in result.rows] == [(True, stays)] * 2
    assert result.err.count("prudent metric calibrate") == (not stays)


def test_a_new_reading_voids_only_the_guarantees_that_rest_on_it(cli, monkeypatch):
    monkeypatch.setattr("prudent.text.VERSION", 1)  # that of the stored example
    assert scoring(cli, STORED / "metric-4", "xx-yy").rows[0]["guaranteed"]
    monkeypatch.setattr("prudent.text.VERSION", 2)
    assert scoring(cli, STORED / "metric-1", "xx-yy").rows[0]["guaranteed"]
    result = scoring(cli, STORED / "metric-4", "xx-yy", "de-en", None)
    assert not any(row["guaranteed"] for row in result.rows)
    assert result.err.count("prudent metric calibrate") == 1


def test_calibrating_a_lapsed_metric_restores_its_guarantee(cli):
    write_jsonl("scored.jsonl", as_rows(scored(120, seed=5)))
    flags = ("--metric", STORED / "b3634fe/metric", "-o", "again")
    assert cli("metric", "calibrate", "scored.jsonl", *flags).status == 0
    assert scoring(cli, "again", "xx-yy").rows[0]["guaranteed"]


def test_the_default_metric_is_calibrated_on_todays_reading():
    record = json.loads((folder_of(None) / "prudent.json").read_text())["record"]
    assert record["reading version"] == prudent.text.VERSION


@pytest.mark.real_model
def test_a_tuned_reader_opens():
    """The example has only the last layer, as a whole update takes megabytes."""
    claims = "The hall has 40 seats.", "The hall has no seats."
    right, wrong = (
        prudent.quantify(
            prudent.Belief(response=claim, context=claims[0]),
            "groundedness",
            reader=str(STORED / "reader-1"),
        )
        for claim in claims
    )
    assert wrong < right


@pytest.mark.parametrize(
    ("pairs", "stays"), [(["en-us-de-de"], True), (["en-us-de-de", "en-gb-de-de"], False)]
)
def test_a_pair_that_was_stored_with_its_regions_is_found_if_it_is_alone(cli, pairs, stays):
    shutil.copytree(STORED / "metric-1", "old")
    record = json.loads(Path("old/prudent.json").read_text())
    tensors = safetensors.numpy.load_file("old/heads.safetensors")
    record["variances"] |= dict.fromkeys(pairs, record["variances"].pop("xx-yy"))
    tensors |= dict.fromkeys((f"ratios/{lp}" for lp in pairs), tensors.pop("ratios/xx-yy"))
    Path("old/prudent.json").write_text(json.dumps(record))
    safetensors.numpy.save_file(tensors, "old/heads.safetensors")
    [found], [due] = (
        scoring(cli, *given).rows
        for given in (("old", "en_US-de_DE"), (STORED / "metric-1", "xx-yy"))
    )
    assert (found["guaranteed"], found["low"]) == (stays, pytest.approx(due["low"]))


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("metric-2", [-2.5677, -4.9101, None, -3.4617, -5.804, None]),
        ("metric-3", [-2.5677, -4.3695, 0.295, -3.4617, -5.2633, 0.995]),
        ("metric-4", [-2.5677, -4.2391, 0.255, -3.4617, -5.133, 0.985]),
    ],
)
def test_a_metric_keeps_its_scores_intervals_and_novelty(name, figures):
    metric = prudent.load_metric(STORED / name)
    rows = metric.score([("a b c d", "d c b a"), ("e f g h", "bad bad bad bad")], lp="xx-yy")
    found = [figure for row in rows for figure in (row.score, row.low, row.novelty)]
    assert found == pytest.approx(figures, abs=0.006)


def test_a_run_of_version_2_resumes(cli, tmp_path):
    shutil.copytree(STORED / "run-2", tmp_path, dirs_exist_ok=True)
    assert json.loads(Path(".picks.jsonl.prudent/run.json").read_text())["format_version"] == 2
    result = cli("decide", "beliefs.jsonl", "-o", "picks.jsonl")
    assert (result.status, "kept 3 of 6 rows" in result.err) == (0, True), result.err
    assert read_jsonl("picks.jsonl") == read_jsonl("whole-picks.jsonl")


def test_equal_policies_draw_alike_whether_fresh_saved_or_written_by_hand(tmp_path, endpoint):
    fresh, path = Policy(threshold=0.6), tmp_path / "policy.json"
    fresh.save(path)
    saved = Policy.load(path)
    path.write_text('{"kind": "policy", "format_version": 1, "threshold": 0.6}')
    policies = [fresh, saved, Policy.load(path), fresh.replace(max_tokens=64)]
    assert [policy == fresh for policy in policies] == [True, True, True, False]
    assert (
        Policy.load(STORED / "b3634fe/unfitted-policy.json").to_dict()["sampling"]
        == (fresh.to_dict()["sampling"])
    )
    model, lengths = prudent.load_model("m", base_url=endpoint.url), []
    for policy in policies:
        prudent.ask(model, "Give the opening hours as JSON.", policy=policy, meaning="lexical")
        lengths.append(endpoint.requests[-1].body["max_tokens"])
    assert lengths == [1024, 1024, 1024, 64]
