import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import prudent
from prudent import Belief, InputError
from prudent.beliefs.belief import question_of
from prudent.core.stats import is_for_fitting
from tests.support.files import write_jsonl
from tests.support.questions import questions, write_questions

VOTE = {"meaning": "lexical", "rule": "majority"}
FLAGS = ["--meaning", "lexical", "--rule", "majority"]


def test_auroc_equals_scikit_learns_on_what_the_policy_answers():
    beliefs = questions(200)
    answers = prudent.answer(beliefs, quantifier="agreement", **VOTE)
    due = roc_auc_score([a.answer == "gold" for a in answers], [a.confidence for a in answers])
    found = prudent.evaluate(beliefs, "agreement", all_rows=True, **VOTE).quantifiers["agreement"]
    assert found.auroc == pytest.approx(due)
    assert found.intervals["auroc"][0] < due < found.intervals["auroc"][1]


def test_identical_scores_never_differ_and_uncertainties_have_no_ece():
    names = ["agreement", "self-consistency", "semantic-entropy"]
    found = prudent.evaluate(questions(200), names[:2], **VOTE).quantifiers
    assert found["agreement"].intervals["auroc_gap"] == found[names[1]].intervals["auroc_gap"]
    entropy = prudent.evaluate(questions(200), names[2], **VOTE).quantifiers[names[2]]
    assert (entropy.auroc > 0.8, entropy.ece, entropy.intervals["auroc_gap"]) == (
        True,
        None,
        (0, 0),
    )


def test_the_certifying_labels_are_never_seen():
    beliefs = questions(200)
    spoiled = [
        b if is_for_fitting(question_of(b)) else replace(b, references=["zinc"]) for b in beliefs
    ]
    found = prudent.evaluate(beliefs, **VOTE)
    assert prudent.evaluate(spoiled, **VOTE) == found
    assert (
        found.held_out
        == 200 - found.rows
        == prudent.calibrate(beliefs, risk=0.3, **VOTE).calibration.questions
    )


def test_a_combination_gains_from_a_second_signal_and_not_from_noise():
    def with_logprob(belief, place, tells):
        is_right = prudent.decide(belief, "majority").text == "gold"
        logprob = -(place * 7 % 10) / 5 - 1.0 * (tells and not is_right)
        return replace(belief, samples=[prudent.Sample(t, logprob=logprob) for t in belief.texts])

    for tells, (least, most) in {True: (0.02, 1), False: (-0.02, 0.01)}.items():
        beliefs = [with_logprob(b, place, tells) for place, b in enumerate(questions(600))]
        found = prudent.evaluate(beliefs, ["agreement", "sequence-logprob"], all_rows=True, **VOTE)
        aurocs = {name: one.auroc for name, one in found.quantifiers.items()}
        assert least < aurocs.pop("combined") - max(aurocs.values()) < most


def test_stored_labels_in_a_table(cli):
    rows = [f'q{i},"[""x"",""{"xy"[i % 2]}""]",x,{["Yes", "no"][i % 2]}' for i in range(12)]
    Path("in.csv").write_text("\n".join(["Question,Samples,Greedy,Is Right", *rows]))
    flags = ["--response", "greedy", "--label", "is_right", "--all-rows", "--json", *FLAGS]
    result = cli("evaluate", "in.csv", "-q", "agreement", *flags)
    assert result.rows[0]["quantifiers"]["agreement"]["auroc"] == 1
    assert "must be certified on new ones" in result.err


def test_undefined_scores_are_counted_and_ranked_last(caplog):
    beliefs = [*questions(40), Belief("lone", ["lead"], references=["gold"])]
    found = prudent.evaluate(beliefs, "agreement", all_rows=True, **VOTE).quantifiers["agreement"]
    assert found.undefined == 1
    assert "undefined on 1 rows" in caplog.text


@pytest.mark.parametrize(
    ("beliefs", "settings", "cause"),
    [
        (
            [Belief(f"q{i}", ["x", "x"], references=["x"]) for i in range(30)],
            {},
            r"all \d+ responses are right",
        ),
        ([*questions(5), Belief("q", ["x", "y"])], {}, "belief 6: there is no 'references'"),
        ([Belief("q", ["x"], references=[" "])], {"judge": "exact"}, "no gold answer"),
        (questions(5), {"judge": "number"}, "finds none in the gold answer"),
        (questions(5), {"label": "ok"}, "no field 'ok'"),
        (questions(5), {"label": "correct"}, "correct is empty"),
        (questions(5), {"group": "topic"}, "no field 'topic'"),
        (questions(5), {"judge": "lm", "all_rows": True}, "`judge_model`"),
        (questions(40, n=1), {"quantifiers": "agreement"}, "no value on any row"),
        ([Belief("q", references=["x"])], {}, "no samples"),
        ([], {}, "0 rows"),
    ],
)
def test_no_number_is_made_up(beliefs, settings, cause):
    with pytest.raises(InputError, match=cause):
        prudent.evaluate(beliefs, **settings, **VOTE)


def test_the_report_is_self_contained_and_users_text_stays_text(cli):
    attack = "<script>alert(1)</script>{{ 7 * 7 }}"
    beliefs = [
        *questions(60),
        Belief(attack, [attack] * 10, id=attack, references=['"><img src=x>']),
    ]
    result = cli(
        "evaluate", write_questions("in.jsonl", beliefs), "--all-rows", "--report", "r.html", *FLAGS
    )
    page = Path("r.html").read_text()
    assert re.search(r"consensus +0\.\d{3} +0\.\d{3} to", result.out)
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}" in page
    assert not re.search(r"<script|<img|<link|https?:|\bnan\b", page)
    assert page.count('role="img"') == 2


def test_a_report_replaces_only_a_report(cli):
    write_questions("in.jsonl", questions(60))
    Path("notes.html").write_text("mine")
    assert "not from this command" in cli("evaluate", "in.jsonl", "--report", "notes.html").error
    assert [cli("evaluate", "in.jsonl", "--report", "r.html", *FLAGS).status for _ in "12"] == [
        0,
        0,
    ]


def test_workers_and_failed_rows(cli):
    write_questions("in.jsonl", questions(80))
    alone = cli("evaluate", "in.jsonl", "--json", *FLAGS)
    rows = [*map(json.loads, Path("in.jsonl").read_text().splitlines())]
    write_jsonl("in.jsonl", [*rows, {"prompt": "q", "error": "timed out", "format_version": 1}])
    shared = cli("evaluate", "in.jsonl", "--json", "--workers", 2, *FLAGS)
    assert (shared.status, shared.rows) == (1, alone.rows)
    assert "1 of 81 rows failed and are left out" in shared.err
