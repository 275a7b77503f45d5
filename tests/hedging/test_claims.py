from pathlib import Path

import pytest

import prudent
from prudent import Belief
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl
from tests.support.long_answers import BY_WORDS, FLAGS, hedged
from tests.support.nli import TableNli

LIFE = "Ada Byron was born in 1815. She kept a parrot. She wrote the first program."
OTHERS = [
    "Ada Byron was born in 1815 in London. She wrote the first program.",
    "Born in 1815, Ada Byron wrote the first program.",
    "Ada Byron was born in 1816. She wrote the first program.",
    "",
]
LAMP = """Good question! Here is what I know about the **Orla 3** lamp:

## Details

- **Weight:** 2 kg
- **Brightness:** {0}0 lumens

| Finish | Price |
|---|---|
| Brass | ${0} |
| Chrome | $64 |

To fit it:

1. Unplug the lamp.
2. Wait {0} minutes.
3. Screw in the bulb.

I hope this helps!"""
LAMPS = [LAMP.format(figure) for figure in (41, 52, 64, 77)]


def supports(answer):
    return [round(claim.support, 2) for claim in answer.claims]


def test_only_what_varies_is_marked_and_the_markdown_stays():
    answer = hedged(LAMPS[0], LAMPS)
    assert supports(answer) == [1, 0, 0, 1, 1, 0, 1]
    assert answer.text.replace(" (unconfirmed)", "") == LAMPS[0]
    assert "| Brass | $41 (unconfirmed) |\n| Chrome | $64 |" in answer.text
    assert all(answer.response[c.start : c.end] == c.text for c in answer.claims)


def test_a_step_is_marked_and_never_dropped():
    answer = hedged(LAMPS[0], LAMPS, drop_below=0.5, style="none")
    assert "1. Unplug the lamp.\n2. Wait 41 minutes (unconfirmed).\n3. Screw" in answer.text
    assert "Brass" not in answer.text
    assert "Brightness" not in answer.text
    assert [c.text for c in answer.claims if c.pinned] == ["Wait 41 minutes."]
    assert "marked and kept" in answer.notes[0]


def test_a_fact_in_other_words_and_places_is_supported():
    samples = [
        "Tove Lind, a glassblower from Malmö, was born in 1949. She lives in Visby.",
        "Born in 1953, Tove Lind is a Malmö glassblower who now lives in Visby.",
    ]
    response = "Tove Lind is a glassblower from Malmö. She was born in 1951. She lives in Visby."
    job, year, home = hedged(response, samples).claims
    assert (job.support, year.support, year.contradicted, home.support) == (1, 0, 1, 1)
    assert "born in 1949" in year.against


def test_an_aside_stands_beside_the_figure_that_alone_is_in_doubt():
    said = "The lamp was launched in {} by Orla, a workshop in {}."
    samples = [said.format(year, "Porto") for year in (2011, 2014)]
    assert hedged(said.format(2012, "Porto"), samples).text == said.format(
        "2012 (unconfirmed)", "Porto"
    )
    assert hedged(said.format(2012, "Ghent"), samples).text == said.format(
        2012, "Ghent (unconfirmed)"
    )


def test_support_is_counted_over_the_other_samples_and_each_is_read_once():
    def verdict(premise, _):
        return {"hue.": [1, 0, 0], "wrong.": [0, 0, 1]}[premise]

    nli = TableNli(verdict)
    samples = ["Mars is blue.", *["Mars is a blue hue."] * 2, "Mars is blue is wrong.", "Tea."]
    [claim] = hedged(samples[0], samples, meaning="nli", nli_model=nli).claims
    assert (claim.support, claim.contradicted, claim.silent) == (0.5, 0.25, 0.25)
    assert len(nli.pairs) == 2


def test_the_model_reads_at_most_one_pair_for_a_claim_and_a_sample():
    nli = TableNli(lambda *_: [1, 0, 0])
    texts = [
        " ".join(f"Shelf {n} holds {w} jars." for n in range(100, 300)) for w in ("tall", "red")
    ]
    hedged(texts[0], texts[1:], meaning="nli", nli_model=nli)
    assert len(nli.pairs) == 200
    assert max(len(premise) for premise, _ in nli.pairs) < 60


def test_claims_are_hedged_or_dropped_and_nothing_left_is_an_abstention():
    assert hedged(LIFE, OTHERS[:3]).text == (
        "Ada Byron was born in 1815 (likely). She kept a parrot (unconfirmed). "
        "She wrote the first program."
    )
    dropped = hedged(LIFE, OTHERS, style="none", drop_below=0.2)
    assert dropped.text == "Ada Byron was born in 1815. She wrote the first program."
    nothing = hedged(LIFE, OTHERS, drop_below=0.9)
    assert (nothing.abstained, nothing.answer, nothing.text) == (True, None, "I don't know.")


def test_an_answer_with_no_claims_says_so_and_has_no_confidence():
    answer = hedged("Great question! Which lamp do you mean?", OTHERS, drop_below=0.5)
    assert (answer.claims, answer.confidence, answer.certified) == ((), None, False)
    assert answer.notes == ("the response makes no claim, so nothing was checked",)


def test_claims_that_are_not_in_the_response_do_not_pass_it():
    belief = Belief("?", OTHERS, response=LIFE, extra={"claims": ["Otters juggle pebbles."]})
    answer = prudent.hedge(belief, **BY_WORDS)
    assert (answer.answer, answer.reason) == (None, "none of the row's claims is in the response")


def test_a_sentence_that_loses_an_atomic_claim_is_replaced_by_its_others():
    own = ["Ada Byron was born in 1815.", "Ada Byron was born in Lisbon."]
    response = "Ada Byron was born in Lisbon in 1815. She kept a parrot."
    belief = Belief("?", OTHERS[:2], response=response, extra={"claims": own})
    answer = prudent.hedge(belief, "none", drop_below=0.5, **BY_WORDS)
    assert answer.text == own[0]
    assert "sentences that no claim stands for are dropped unchecked" in answer.notes


def test_a_chat_model_splits_sentences_unless_it_loses_a_fact(endpoint):
    def split(request):
        born = "- Ada Byron was born in Lisbon.\n- Ada Byron was born in 1815."
        return completion(
            choice(born if "Lisbon" in request.prompt else "- Ada wrote.\n- It was fun.")
        )

    endpoint.respond, judge = split, {"judge_model": "mock", "judge_base_url": endpoint.url}
    response = "Ada Byron was born in Lisbon in 1815. She wrote the first program."
    answer = hedged(response, OTHERS[:2], atomic=True, **judge)
    assert [(c.text, c.start) for c in answer.claims] == [
        ("Ada Byron was born in Lisbon.", None),
        ("Ada Byron was born in 1815.", None),
        ("She wrote the first program.", 38),
    ]
    assert "stay whole" in answer.notes[0]


def test_the_report_shows_claims_and_their_evidence_as_text(cli):
    samples = [*OTHERS, "Ada Byron was born in 1815 <i>in London</i> & such."]
    row = {"prompt": "<b>?", "samples": samples, "response": f"{LIFE} Tags like `<img>` fly."}
    write_jsonl(Path("b.jsonl"), [row])
    cli("hedge", "b.jsonl", *FLAGS, "--report", "r.html")
    page = Path("r.html").read_text()
    assert '<span class="weak">Tags like <code>&lt;img&gt;</code> fly.</span>' in page
    assert "Against: <q>Ada Byron was born in 1816.</q>" in page
    assert "<b>?" not in page


@pytest.mark.real_model
def test_a_real_nli_model_finds_the_invented_claim_and_the_opposite_one():
    born, parrot, program = prudent.hedge(
        Belief("Who?", OTHERS[:3], response=LIFE), claims=True
    ).claims
    assert [born.support, parrot.support, program.support] == pytest.approx([2 / 3, 0, 1], abs=0.15)
    belief = Belief(
        "?", ["Sales of the kettle fell in spring."], response="Sales of the kettle rose in spring."
    )
    assert prudent.hedge(belief, claims=True).claims[0].support < 0.1


@pytest.mark.real_model
def test_a_real_chat_model_s_atoms_keep_every_fact(small_model):
    response = "Ada Byron was born in London in 1815 and wrote the first program."
    answer = hedged(response, OTHERS[:2], atomic=True, judge_model=small_model)
    said = " ".join(claim.text for claim in answer.claims)
    assert all(fact in said for fact in ("London", "1815", "program"))
    assert len(answer.claims) > 1 or "stay whole" in answer.notes[0]
