"""Each choice of `meaning`, as a user reaches it."""

import json
import math
import random

import pytest
from sacrebleu import sentence_chrf

import prudent
from prudent import Belief, InputError, Pipeline, Policy
from prudent.core.cache import ComparisonCache
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, MULTILINGUAL_NLI_MODEL
from prudent.readers import nli, registry
from prudent.readers.facts import Fact, FactIndex, split_facts
from prudent.readers.nli import NliModel
from prudent.readers.overlap import OverlapReader
from prudent.text import SIGNATURE
from tests.support.judge import saying
from tests.support.nli import CONTRADICTS, ENTAILS, TableNli

BY_SHARE = {"quantifier": "agreement"}
LIMIT = Belief("What is the limit?", [f"The limit is 5 {unit}." for unit in ("GB", "TB", "GB")])
CAUSE = Belief("Why did it stop?", ["The battery has run flat.", "It stopped for lack of power."])
LEASE = Belief(
    "How long is the lease?",
    [
        "It lasts three years.",
        "36 months.",
        "You sign for 3 years.",
        "Thank you for asking! The lease is one year. Let me know if you need more help!",
        "Thank you for asking! The lease is one year. Let me know if you need anything!",
    ],
)


@pytest.fixture
def models(monkeypatch):
    """In place of the two default models, ones that find everything entailed."""
    tables = {n: TableNli(lambda *_: ENTAILS) for n in (DEFAULT_NLI_MODEL, MULTILINGUAL_NLI_MODEL)}
    meanings = {name: NliModel(table, ComparisonCache()) for name, table in tables.items()}
    monkeypatch.setattr(nli, "_named_model", lambda name, *_: meanings[name])
    return tables.values()


def test_auto_asks_nli_only_about_open_sentences_and_shows_it_the_question(models):
    english, _ = models
    assert prudent.clusters(LIMIT) == [0, 1, 0]
    assert prudent.clusters(Belief("Who?", ["Ada", "Bo"])) == [0, 1]
    assert not english.calls
    assert prudent.clusters(CAUSE) == [0, 0]
    assert english.pairs[0] == tuple(f"{CAUSE.question} {text}" for text in CAUSE.texts)
    assert prudent.clusters(CAUSE, meaning="overlap") == [0, 1]


def test_a_contradiction_in_one_direction_parts_open_sentences(models):
    english, _ = models
    english._verdict = lambda premise, _: ENTAILS if premise == "flat." else CONTRADICTS
    assert prudent.clusters(CAUSE) == [0, 1]


@pytest.mark.parametrize("meaning", ["auto", "nli"])
def test_other_languages_go_to_the_multilingual_model(models, meaning):
    english, other = models
    belief = Belief(
        "Warum steht es still?", ["Der Akku ist ganz leer.", "Es hat keinen Strom mehr."]
    )
    assert prudent.clusters(belief, meaning=meaning) == [0, 0]
    assert (len(english.pairs), len(other.pairs)) == (0, 2)


def test_a_differing_unit_overrules_nli_unless_it_is_plain(models):
    assert prudent.clusters(LIMIT, meaning="nli") == [0, 1, 0]
    assert prudent.quantify(LIMIT, "non-contradiction", meaning="nli") == pytest.approx(2 / 3)
    assert prudent.quantify(LIMIT, "agreement", meaning="nli-plain", extract="none") == 1


def test_without_torch_auto_is_overlap_and_says_so_once(models, monkeypatch, caplog):
    with_nli = Pipeline(Policy()).depends_on("certificate")
    monkeypatch.setattr(registry, "has_encoders", lambda: False)
    assert [prudent.answer(CAUSE, **BY_SHARE).confidence for _ in range(2)] == [0.5, 0.5]
    assert caplog.text.count("compared by overlap alone") == 1
    without = Pipeline(Policy()).depends_on("certificate")
    assert without["meaning model"] == f"overlap-1:{SIGNATURE}" != with_nli["meaning model"]


def test_the_answer_has_the_commonest_meaning_and_not_the_commonest_courtesy():
    found = prudent.answer(LEASE, meaning="overlap", **BY_SHARE)
    assert (found.answer in LEASE.texts[:3], found.confidence) == (True, 0.6)
    assert prudent.answer(LEASE, meaning="overlap", extract="none").answer in LEASE.texts[3:]


def test_consensus_worked_example():
    question, texts = "Who wrote the play?", ["Ada wrote the play.", "The play is by Ada."]
    keys = ["ada wrote the play", "play is by ada"]
    there, back = (sentence_chrf(a, [b]).score / 100 for a, b in (keys, keys[::-1]))
    backed, among = ((1.8 + spelling / 7) / 2 for spelling in (there, (there + back) / 2))
    found = prudent.quantify(Belief(question, texts, response=texts[0]), meaning="overlap")
    assert found == pytest.approx((backed + min(backed, among)) / 2)


@pytest.mark.parametrize(
    ("samples", "response", "due"),
    [
        (["7", "7", "8", "9"], "7", (1 / 2 + 6 / 16) / 2),
        (["7", "7", "7", "8"], "8", 1 / 4),
        (["7", "7", "", ""], "7", (1 / 2 + 4 / 16) / 2),
        (["٧", "7"], "Sure! **7**", 1),
        (["7", ""], "", 0),
    ],
)
def test_consensus_is_at_most_the_share_that_agrees(samples, response, due):
    belief = Belief("How many?", samples, response=response)
    assert prudent.quantify(belief, meaning="overlap", extract="none") == pytest.approx(due)


def test_worked_results_and_worded_figures_vote_by_their_value():
    worked = Belief("What is half of 1?", ["So \\boxed{1/2}", "The answer is 0.5"])
    assert prudent.quantify(worked, meaning="overlap") == 1
    worded = Belief("How many points is it worth?", ["6 points", "six"])
    assert prudent.answer(worded, meaning="overlap", **BY_SHARE).confidence == 1
    assert prudent.quantify(worded, meaning="overlap") == pytest.approx(1)


def test_lm_groups_all_answers_in_one_request_and_the_guard_has_the_last_word(endpoint):
    endpoint.respond = lambda request: saying(request, "Here: [[1, 2, 4], [3]]")
    belief = Belief("What is it?", ["a pail", "a bucket", "a cup", "a pail", "no pail"])
    judge = prudent.load_model("mock", base_url=endpoint.url)
    found = prudent.answer(belief, meaning="lm", judge_model=judge)
    assert [share for _, share in found.alternatives] == [0.6, 0.2, 0.2]
    [request] = endpoint.requests
    assert '2. "a bucket"' in request.prompt


def test_a_reply_that_is_no_grouping_is_reported(endpoint, caplog):
    endpoint.respond = lambda request: saying(request, "[[1, 1]]")
    judge = prudent.load_model("mock", base_url=endpoint.url)
    assert prudent.answer(LEASE, meaning="lm", judge_model=judge, **BY_SHARE).confidence == 0.6
    assert "so they are compared by overlap" in caplog.text


def test_lm_needs_a_model():
    with pytest.raises(InputError, match="judge_model"):
        prudent.answer(LEASE, meaning="lm")


def same_initial(question, first, second):
    return first[0] == second[0]


def test_a_function_is_a_meaning_but_cannot_be_stored(tmp_path):
    belief = Belief("Who?", ["Bo", "Ada", "Al", "Ann"])
    assert prudent.clusters(belief, meaning=same_initial) == [0, 1, 1, 1]
    assert prudent.answer(belief, meaning=same_initial, **BY_SHARE).confidence == 0.75
    entropy = prudent.quantify(belief, "semantic-entropy", meaning=same_initial)
    assert entropy == pytest.approx(math.log(4) - 0.75 * math.log(3))
    policy = Policy(meaning=same_initial)
    assert "same_initial" in json.dumps(Pipeline(policy).depends_on("certificate"))
    with pytest.raises(InputError, match="function as `meaning` cannot be stored"):
        policy.save(tmp_path / "policy.json")
    with pytest.raises(prudent.UtilityError, match="not True or False"):
        prudent.clusters(belief, meaning=lambda *_: "yes")
    with pytest.raises(InputError, match="a name or a function"):
        Policy(meaning=3)


def test_the_signature_has_the_multilingual_commit(models):
    signature = Pipeline(Policy()).tools().reader.signature
    stored, _, commit = signature.rpartition("@")
    assert stored.endswith(MULTILINGUAL_NLI_MODEL)
    assert commit == "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"


def test_answering_clusters_a_row_once(monkeypatch):
    grouped, group = [], OverlapReader.group
    monkeypatch.setattr(OverlapReader, "group", lambda m, s, r: grouped.extend(s) or group(m, s, r))
    [answer] = prudent.answer([LIMIT], meaning="overlap", extract=None, **BY_SHARE)
    assert answer.confidence == pytest.approx(2 / 3)
    assert len(grouped) == 1


def test_a_text_that_is_no_sample_gets_a_cluster_after_the_samples_have_theirs():
    tools = Pipeline(Policy(meaning="overlap").replace(extract=None)).tools()
    assert tools.clusters([LIMIT]) == [[0, 1, 0]]
    assert tools.clusters([LIMIT], ["The limit is 7 GB."]) == [[0, 1, 0, 2]]
    assert tools.clusters([LIMIT], ["The limit is five TB."]) == [[0, 1, 0, 1]]
    assert tools.clusters([LIMIT]) == [[0, 1, 0]]


def test_looking_a_figure_up_by_value_finds_what_trying_each_finds():
    text = (
        "5, 5 km, 3.1 miles, 5000 m, 3.3 miles, -5, 0, 0 C, 32 F, $5, €5, 1999, 1999 kg, 007, 7, "
        "5 to 7 km, 4 May 1999, 10:30, a@b.org, 1.5 hours, 90 minutes, 5 Nm"
    )
    facts = [piece for piece in split_facts(text, "en") if isinstance(piece, Fact)]
    chance = random.Random(0)
    for _ in range(200):
        some = chance.sample(facts, 3)
        index = FactIndex(some)
        assert [f in index for f in facts] == [any(map(f.equals, some)) for f in facts]
