import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import prudent
from benchmarks.guarantees import claim_worlds
from prudent import Belief, Policy
from prudent.core.errors import InputError, UnreachableError
from prudent.guarantees.assisted import share_bounds
from tests.support.long_answers import BY_WORDS, FLAGS, long_answers

STORED = Path(__file__).parents[1] / "formats/stored/policy-3-claims.json"


@pytest.fixture(scope="module")
def policy():
    return prudent.calibrate(long_answers(80), risk=0.2, **BY_WORDS)


def kept_labels(beliefs, policy):
    return [
        given["correct"]
        for belief, answer in zip(beliefs, prudent.hedge(beliefs, policy=policy), strict=True)
        for given, claim in zip(belief.extra["claims"], answer.claims, strict=True)
        if not claim.dropped
    ]


def test_new_answers_keep_what_the_samples_repeat(policy):
    new = long_answers(20, 1, wrong=0)
    true = sum(claim["correct"] for belief in new for claim in belief.extra["claims"])
    assert kept_labels(new, policy) == [True] * true
    assert all(answer.certified for answer in prudent.hedge(new, policy=policy))
    assert not policy.calibration.claims.lenient


def test_labels_that_forgive_wrong_figures_get_a_policy_that_does():
    policy = prudent.calibrate(long_answers(80, forgiving=True), risk=0.2, **BY_WORDS)
    assert "forgive a wrong figure" in str(policy.calibration)
    kept = kept_labels(long_answers(9, 1, 0, forgiving=True), policy)
    assert all(kept)
    assert len(kept) > sum(c["correct"] for b in long_answers(9, 1, 0) for c in b.extra["claims"])


def test_a_longer_answer_than_was_calibrated_on_is_uncertified(policy):
    text = " ".join(f"Pier {number} is made of granite." for number in range(20, 40))
    answer = prudent.hedge(Belief("Describe it.", [text] * 2, response=text), policy=policy)
    assert not answer.certified
    assert "up to 6 claims, not 20" in answer.notes[-1]


def test_too_few_or_too_false_are_refused():
    with pytest.raises(UnreachableError, match="too few"):
        prudent.calibrate(long_answers(5), risk=0.2, **BY_WORDS)
    with pytest.raises(UnreachableError, match="raise `risk`"):
        prudent.calibrate(long_answers(40, wrong=0.6), risk=0.2, **BY_WORDS)
    with pytest.raises(InputError, match="no 'claims' to tell true from false"):
        prudent.calibrate([replace(b, extra={}) for b in long_answers(5)], risk=0.2, **BY_WORDS)


def test_an_audit_counts_the_kept_claims_and_sees_a_broken_promise(policy):
    new = long_answers(60, 2, wrong=0.7)
    labels, audit = kept_labels(new, policy), prudent.audit(new, policy=policy)
    assert (audit.answered, audit.wrong) == (len(labels), labels.count(False))
    assert 0.2 < audit.risk_low < 0.7 < audit.risk_high


def test_from_a_sheet_of_marks_to_hedged_answers(cli):
    beliefs = long_answers(70, wrong=0)
    truth = {(b.id, c["text"]): c["correct"] for b in beliefs for c in b.extra["claims"]}
    prudent.write_beliefs("b.jsonl", [replace(belief, extra={}) for belief in beliefs])
    assert "420 claims to mark" in cli("label", "b.jsonl", *FLAGS, "-o", "s.csv").err
    with Path("s.csv").open(encoding="utf-8-sig", newline="") as sheet:
        rows = [*csv.DictReader(sheet)]
    with Path("s.csv").open("w", encoding="utf-8", newline="") as sheet:
        writer = csv.DictWriter(sheet, rows[0])
        writer.writeheader()
        writer.writerows(
            r | {"correct": "yes" if truth[r["id"], r["claim"]] else "no"} for r in rows
        )
    done = cli("calibrate", "b.jsonl", *FLAGS, "--risk", "0.2", "--marks", "s.csv", "-o", "p.json")
    assert done.status == 0, done.err
    assert json.loads(Path("p.json").read_text())["format_version"] == 4
    for row in cli("hedge", "b.jsonl", "--policy", "p.json").rows:
        assert all(c["dropped"] != truth[row["id"], c["text"]] for c in row["claims"])


def test_a_stored_policy_of_version_three_keeps_its_answers_and_not_its_certificate():
    sample = "The bridge spans 70 metres. A ticket costs $9."
    belief = Belief("Describe it.", [sample] * 2, response=sample.replace("9", "4"))
    answer = prudent.hedge(belief, "none", policy=Policy.load(STORED))
    assert (answer.text, answer.certified) == ("The bridge spans 70 metres.", False)


def test_the_promise_holds_when_an_answer_s_claims_fail_together():
    world = claim_worlds.WORLDS["The same, and an answer's claims are all true or all false"]
    found = [*claim_worlds.outcomes(np.random.default_rng(0), world, 60, size=60)]
    assert np.mean(found, axis=0)[2] <= 0.1


def test_the_bounds_of_an_audit_hold_the_true_share():
    random, misses = np.random.default_rng(0), 0
    for _ in range(30):
        kept = random.integers(1, 9, 80).astype(float)
        low, high = share_bounds(kept, kept * (random.random(80) < 0.3), 8, 0.05)
        misses += not low <= 0.3 <= high
        assert high - low < 0.5
    assert misses <= 3
