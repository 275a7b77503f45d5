"""Certificates on traffic that repeats, is labelled bit by bit or in part, has topics, or moves."""

import csv
import itertools
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import prudent
from prudent import Belief, InputError, Policy, UnreachableError
from prudent.beliefs.belief import question_of
from prudent.core.stats import is_for_fitting
from prudent.study.labels import ECHOES, NAMES_BOTH, judge_limitation
from prudent.study.observing import families_among, wording_of
from tests.support.questions import write_questions
from tests.support.traffic import (
    ASTRAY,
    FLAGS,
    LOST,
    QUICK,
    SURE,
    asked_often,
    calibrate,
    traffic,
    under,
)

CALIBRATE = ["calibrate", "in.jsonl", "-q", "self-consistency", "-o", "p.json", *FLAGS]


@pytest.fixture(scope="module")
def policy():
    return calibrate(traffic(200))


@pytest.mark.parametrize("prompt", ["The usual?", "The usual, please?", "As ever?"])
def test_a_popular_wrong_question_fails_in_whichever_part_it_falls(prompt):
    beliefs = traffic(150) + [replace(b, prompt=prompt) for b in asked_often(70)]
    with pytest.raises(UnreachableError, match="questions that repeat are wrong too often"):
        calibrate(beliefs)


def test_the_promise_names_its_unit(policy):
    assert str(policy.calibration).endswith("by the judge exact, counting each question once")
    assert calibrate(traffic(150) + asked_often(70), unit="question").calibration.unit == "question"
    mostly_one = traffic(100, wrong=0.3) + asked_often(300, SURE)
    assert "counting every request" in str(calibrate(mostly_one, unit="request").calibration)
    assert calibrate(traffic(150) + asked_often(20, SURE)).calibration.unit == "both"


def test_paraphrases_are_one_family_and_a_shared_template_makes_none():
    asked = {
        "Who wrote Hamlet?": "Shakespeare",
        "Tell me who wrote Hamlet, please": "shakespeare",
        "Who wrote Macbeth?": "Macbeth's author",
    } | {f"Who wrote the book Title{n}?": "Anon" for n in range(40)}
    wordings = [wording_of(Belief(prompt, references=[gold])) for prompt, gold in asked.items()]
    families = families_among(wordings)
    assert (len(families), len({*families.values()})) == (2, 1)
    assert families == families_among(wordings[::-1])


def test_paraphrases_are_no_more_evidence(caplog):
    forms = ("{}", "Please answer: {}", "Quickly, {}", "{} Thanks")
    reworded = [replace(b, prompt=form.format(b.prompt)) for b in traffic(15) for form in forms]
    with pytest.raises(UnreachableError, match="at least 22 certifying"):
        calibrate([replace(b, references=[f"gold {b.id}"]) for b in reworded], 0.1)
    assert "count as 15 questions" in caplog.text


def test_sequential_tries_go_on_from_the_file_and_refuse_edits(cli):
    rows = traffic(400, wrong=0.04)

    def tried(beliefs, *flags):
        write_questions("in.jsonl", beliefs)
        return cli(*CALIBRATE, "--judge", "exact", "--risk", 0.1, "--sequential", *flags)

    assert re.search(r"not certified yet.*about \d+ more labelled", tried(rows[:50]).error)
    [waiting] = prudent.answer([Belief("New?", SURE)], policy="p.json")
    assert (waiting.abstained, waiting.certified) == (True, False)
    before, first = Path("p.json").read_bytes(), Policy.load("p.json").calibration
    edited = [replace(rows[0], references=["lead"]), *rows[1:80]]
    assert "id 0-0 has other samples or another label" in tried(edited).error
    assert "1 of the rows of the earlier tries" in tried(rows[1:80]).error
    assert "had delta 0.1, not 0.2" in tried(rows[:80], "--delta", 0.2).error
    assert "had rule 'majority'" in tried(rows[:80], "--rule", "mbr").error
    assert Path("p.json").read_bytes() == before
    assert "however often labels are added" in tried(rows[::-1]).out
    last = Policy.load("p.json").calibration
    assert (last.calibrator, last.questions) == (first.calibrator, first.questions + 350)
    assert prudent.answer(Belief("New?", SURE), policy="p.json").certified


def test_sequential_never_replaces_a_plain_policy(policy, tmp_path):
    policy.save(path := tmp_path / "p.json")
    with pytest.raises(InputError, match="not `sequential`"):
        calibrate([], sequential=True, output=path)
    with pytest.raises(InputError, match="name it as `output`"):
        calibrate([], sequential=True)


def with_people(beliefs, is_marked):
    """The judge passes every sure answer, and people do not."""
    return [
        replace(b, references=["gold", "lead"], response=b.texts[0])
        if not is_marked(place, b)
        else replace(
            b,
            references=["gold", "lead"],
            response=b.texts[0],
            extra={"ok": [text == "gold" for text in b.texts]},
        )
        for place, b in enumerate(beliefs)
    ]


def test_peoples_labels_overrule_a_judge_and_must_be_a_random_share():
    both = {"judge": "exact", "label": "ok"}
    with pytest.raises(UnreachableError):
        calibrate(with_people(traffic(240, wrong=0.6), lambda n, _: n % 2), 0.3, **both)
    found = calibrate(with_people(traffic(240), lambda n, _: n % 2), **both).calibration
    assert "wrong by the labels in 'ok'" in str(found)
    picked = with_people(traffic(240), lambda n, b: "tin" not in b.texts and n % 4)
    with pytest.raises(InputError, match="no random share"):
        calibrate([*picked, *with_people(traffic(30, 1, lost=1), lambda *_: True)], **both)


def test_the_top_of_a_sheet_holds_a_popular_question_and_a_judge_may_help(cli):
    write_questions("in.jsonl", traffic(200) + asked_often(100))
    cli("label", "in.jsonl", "-o", "sheet.csv", *FLAGS)
    header, *rows = csv.reader(Path("sheet.csv").read_text("utf-8-sig").splitlines())
    assert "The usual?" in [row[2] for row in rows[:10]]
    marked = [[str(row[1] == "gold"), *row[1:]] for row in rows[:130]]
    with Path("sheet.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *marked])
    flags = [*CALIBRATE, "--risk", 0.2, "--marks", "sheet.csv", "--judge", "exact"]
    assert "wrong too often" in cli(*flags).error
    assert "wrong by people's marks" in cli(*flags, "--unit", "question").out


@pytest.mark.parametrize(
    ("question", "answer", "due"),
    [
        ("Which is older, Rome or Paris?", "Paris is older than Rome.", NAMES_BOTH),
        ("Which is older, New Paris or old Rome?", "Paris, not Rome", NAMES_BOTH),
        ("Which is older, Rome or Paris?", "Rome is older.", ECHOES),
        ("Which is older, Rome or Paris?", "Rome.", None),
        ("Where is the Colosseum?", "In Rome or nearby.", None),
    ],
)
def test_where_a_judge_is_blind(question, answer, due):
    assert judge_limitation("contains", Belief(question, references=["Rome"]), answer) == due


def test_answers_that_name_both_sides_count_as_wrong(caplog):
    asked = [
        Belief(f"Is A{n} or B{n} older?", [f"A{n} came after B{n}"] * 3, references=[f"A{n}"])
        for n in range(70)
    ]
    with pytest.raises(UnreachableError):
        calibrate(traffic(100) + asked, judge="contains")
    assert "the judge is blind on 70 answers" in caplog.text


def test_an_answer_outside_the_calibrated_conversations_says_why():
    bound, [new] = calibrate(under("Be brief.", traffic(100))), traffic(1, 1)
    [alike] = under("Be  brief.", [new])
    longer = [*alike.prompt, {"role": "assistant", "content": "Hm"}, alike.prompt[-1]]
    cases = {
        None: alike,
        "another system message": under("Be a pirate.", [new])[0],
        "this question has none": new,
        "and this has 3": replace(alike, prompt=longer),
        "no context": replace(alike, context="A passage."),
        "no tools": replace(alike, extra={"tools": [{"name": "f"}]}),
    }
    for (why, belief), answer in zip(
        cases.items(), prudent.answer([*cases.values()], policy=bound), strict=True
    ):
        assert answer.certified == (why is None)
        assert why is None or why in prudent.Pipeline(bound).why_uncertified(belief)
    assert "Be brief" not in json.dumps(bound.to_dict())


def test_system_messages_that_all_differ_are_not_compared_and_the_parser_is():
    bound = calibrate(under("Passage {}", traffic(80)), 0.3, extract="auto")
    [new] = under("Another passage", traffic(1, 1))
    text, other = prudent.answer([new, replace(new, samples=['{"a": 1}'] * 3)], policy=bound)
    assert text.certified
    assert "parsed as text, and this one is json" in other.notes[-1]


def topics(seed, count=100):
    easy, hard = traffic(2 * count, seed, topic="easy"), traffic(count // 3, seed + 1, 0.7, topic=7)
    return easy + hard


def test_each_topic_has_its_own_promise(cli, caplog):
    calibrate(topics(0), 0.25).save("mixed.json")
    assert "the worst group is topic '7'" in caplog.text
    calibrate(topics(0), 0.25, by="topic", output="p.json")
    policy = Policy.load("p.json")
    assert re.search("wrong for each topic.*it abstains on '7'", str(policy.calibration))
    extras = [{"topic": "easy"}, {"topic": "7"}, {"topic": "new"}, {}]
    answers = prudent.answer([Belief("Q?", SURE, extra=e) for e in extras], policy=policy)
    outcomes = [(answer.abstained, answer.certified) for answer in answers]
    assert outcomes == [(False, True), (True, True), (False, False), (False, False)]
    write_questions("fresh.jsonl", topics(5, 60))
    audit = ["audit", "fresh.jsonl", "--check", "--policy"]
    assert "worst group is topic '7'" in cli(*audit, "mixed.json").out
    assert cli(*audit, "mixed.json", "--by", "topic").status == 1
    assert cli(*audit, "p.json").status == 0
    Path("p.json").write_text(Path("p.json").read_text().replace('"7": null', '"7": 0'))
    assert not prudent.answer(answers[1].belief, policy="p.json").certified


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--by", "tpoic"], "line 1: there is no field 'tpoic'"),
        (["--by", "id"], "'id' is almost unique, with 30 values in 30 rows"),
        (
            ["--then", "less.jsonl"],
            "questions differ in 1 rows: only the first has 'Question 0x0?'",
        ),
        (["--then", "in.jsonl", "--by", "topic"], "--then cannot be used with --by"),
        (["--classes", "gold,tin"], "sets need both"),
    ],
)
def test_bad_input_leaves_the_earlier_policy_whole(cli, policy, flags, cause):
    policy.save("p.json")
    write_questions("in.jsonl", traffic(30, topic="a"))
    write_questions("less.jsonl", traffic(30, topic="a")[1:])
    assert cause in cli(*CALIBRATE, "--risk", 0.3, *flags).error
    assert Policy.load("p.json") == policy


def test_a_check_fails_only_on_a_promise_that_is_shown_broken(cli, policy):
    policy.save("p.json")
    check = ["audit", "in.jsonl", "--policy", "p.json", "--check"]
    write_questions("in.jsonl", traffic(60, 1))
    assert cli(*check).status == 0
    write_questions("in.jsonl", traffic(60, 1) + [replace(traffic(1)[0], samples=ASTRAY)] * 40)
    for result in (cli(*check), cli(*check, "--sequential")):
        assert (result.status, "requests" in result.out, "breaks" in result.out) == (1, True, True)
    assert cli(*check, "--unit", "question").status == 0


def test_a_file_that_drifts_sets_off_the_alarm(cli, policy):
    moved = traffic(60, 1) + [replace(b, samples=LOST) for b in traffic(60, 2)]
    found = prudent.run_file(
        "answer", write_questions("in.jsonl", moved), "out.jsonl", policy=policy
    )
    assert 60 < int(re.match(r"by row (\d+), drift: the model is less sure", found.drift)[1]) < 110
    assert prudent.audit(moved, policy).drift
    assert not prudent.audit(moved[:60], policy).drift


def reviews(count, seed=0):
    """Nine in ten are plainly good or bad. On the rest, the commonest sample is wrong."""
    kinds = [(["Good.", "good", "It is good, not bad."], "good"), (["bad"] * 3, "bad")] * 4
    kinds += [(["good", "good", "mixed"], "mixed"), (["bad", "bad", "good"], "good")]
    return [
        Belief(f"Review {seed}x{n}", kinds[n % 10][0], references=[kinds[n % 10][1]])
        for n in range(count)
    ]


def test_sets_hold_the_true_class_and_one_class_is_an_answer(cli):
    flags = ["calibrate", "in.jsonl", "--classes", "good,bad,mixed", "--coverage", 0.9, *FLAGS]
    write_questions("in.jsonl", reviews(100))
    assert "at least 90% of sets hold the true class" in cli(*flags, "-o", "p.json").out
    write_questions("new.jsonl", reviews(40, 1))
    rows = cli("answer", "new.jsonl", "--policy", "p.json").rows
    assert (rows[0]["set"], rows[0]["answer"], rows[0]["certified"]) == (["good"], "good", True)
    assert {(*row["set"], row["abstained"]) for row in rows[8::10]} <= {
        ("good", "mixed", True),
        ("good", False),
    }
    misses = sum(b.references[0] not in r["set"] for b, r in zip(reviews(40), rows, strict=True))
    assert prudent.audit("new.jsonl", "p.json").wrong == misses <= 4
    each = prudent.calibrate(
        reviews(100), classes="good,bad,mixed", coverage=0.9, by="class", **QUICK
    )
    assert all("mixed" in answer.set for answer in prudent.answer(reviews(10, 1), policy=each))
    before = Path("p.json").read_bytes()
    write_questions("in.jsonl", [*reviews(30), Belief("Hm", ["bad"] * 3, references=["odd"])])
    assert (
        "line 31: the gold class 'odd' is not among --classes" in cli(*flags, "-o", "p.json").error
    )
    write_questions("in.jsonl", reviews(5))
    assert "at least 22 questions" in cli(*flags, "-o", "p.json").error
    assert Path("p.json").read_bytes() == before


def test_a_class_is_read_by_its_letter_or_its_text():
    prompt = "Which is it?\n(A) spam\n(B) not spam"
    rows = [
        Belief(f"{n}. {prompt}", ["B", "not spam", "I pick (B)."], references=["B"])
        for n in range(25)
    ]
    for classes in (["spam", "not spam"], ["A", "B"]):
        policy = prudent.calibrate(rows, classes=classes, coverage=0.8, unit="request", **QUICK)
        answer = prudent.answer(rows[0], policy=policy)
        assert (answer.set, answer.confidence) == ((classes[1],), 1)


def test_a_cascade_serves_what_was_certified(cli):
    small, large = traffic(200, lost=0.5), traffic(200, 1, wrong=0.05, lost=0.1)
    large = [replace(b, samples=other.samples) for b, other in zip(small, large, strict=True)]
    write_questions("in.jsonl", small)
    write_questions("large.jsonl", large[::-1])
    made = cli(*CALIBRATE, "--judge", "exact", "--risk", 0.2, "--then", "large.jsonl")
    assert re.search(r"keeps \d\d%, .* 3 samples of it and 1.\d of the second", made.out)
    answer = ["answer", "in.jsonl", "--policy", "p.json"]
    assert "saved beliefs with --then" in cli(*answer).error
    rows = cli(*answer, "--then", "large.jsonl").rows
    assert [row["stage"] for row in rows] == [1 + ("tin" in b.texts) for b in small]
    assert all(row["certified"] for row in rows)
    held_out = [r for r, b in zip(rows, small, strict=True) if not is_for_fitting(question_of(b))]
    said, counted = (
        [r["answer"] for r in held_out if r["answer"]],
        Policy.load("p.json").calibration,
    )
    assert (len(said), len(said) - said.count("gold")) == (counted.answered, counted.wrong)
    other = [replace(b, extra={"model": "another"}) for b in large]
    found = prudent.answer(small[:20], policy="p.json", then=other)
    assert {(a.stage, a.certified) for a in found} == {(1, True), (2, False)}


def test_questions_from_one_template_are_no_family_and_many_wordings_of_one_are():
    towns = ["Ulm", "Pau", "Bra", "Ede", "Hof"]
    rows = [
        prudent.Belief(f"Al is in {a}. Bo is in {b}. Cy is in {c}. Where is Bo?", references=[b])
        for a, b, c in itertools.permutations(towns, 3)
    ]
    assert families_among([*map(wording_of, rows)]) == {}
    openings = ["", "So ", "Well ", "Please ", "Now ", "Hey ", "Right ", "OK "]
    rows += [prudent.Belief(f"{o}who wrote Hamlet?", references=["Will"]) for o in openings]
    found = families_among([*map(wording_of, rows)])
    assert (len(found), len(set(found.values()))) == (8, 1)
