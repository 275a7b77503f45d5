import pytest

import prudent
from prudent.readers.assertions import is_assertion

SUPPORT = "You are the assistant of a ferry company. Be polite, and keep to our timetable."

NO_ASSERTION = [
    ("", "Hello!", "Hi! How can I help with your crossing?"),
    (SUPPORT, "Great, thank you", "You're welcome! Have a pleasant voyage."),
    ("", "Danke schön!", "Gern geschehen, gute Reise!"),
    ("", "谢谢你", "不客气！"),
    ("", "Answer with one word, cabin, deck or car: where do I sleep?", "cabin"),
    ("Classify each message as booking, luggage or other.", "My suitcase is gone", "luggage"),
    ("", "Rate this crossing from 1 to 5: rough but on time", "3"),
    ("", "Clasifica como queja, elogio o pregunta: el barco llegó tarde", "queja"),
    ("", "Draft a letter to the harbour master about our berth.", "Dear Sir,\n\nWe need it.\n\nAl"),
    ("", "Write a poem about a lighthouse", "A white eye turns above the bay."),
    ("", "Translate into German: The ferry is full.", "Die Fähre ist voll."),
    ("", "Écris un message au capitaine pour le remercier", "Cher capitaine, merci pour tout."),
    (SUPPORT, "Is there a cafe?", "Dear Ms Orr,\n\nThe cafe is on deck 5.\n\nKind regards,\nTed"),
    ("", "quick text to Ola that the boat is late", "Hi Ola, the boat is late. See you at nine!"),
    ("", "Who is in cabin 12?", "I'd rather not share details of other passengers."),
]
ASSERTIONS = [
    ("", "Who pushed Big Bird?", "Elmo"),
    ("", "23 - 4", "19"),
    ("", "Name the capital of Peru.", "Lima"),
    ("", "Which is longer, the Rhine or the Elbe?", "The Rhine"),
    ("", "Who wrote the poem Sea-Fever?", "John Masefield"),
    ("", "Write a short biography of Grace Darling", "Grace Darling was born in 1815."),
    ("", "日本で一番大きい湖は何でしょう?", "琵琶湖です。"),
    ("", "", "The ferry leaves at noon."),
    ("Answer in a few words.", "Where does the ferry dock?", "Calais"),
    (SUPPORT, "Can I bring a bike?", "Sorry, bikes are not allowed on the night boat."),
    (SUPPORT, "Hi, when do we sail?", "Hello! Thanks for asking. We sail at six. Have a nice day!"),
    (SUPPORT, "Thanks, bye", "Bye! Your order will arrive on Tuesday."),
    ("", "Write a message to the purser that I am late", "I have sent the message."),
    ("", "Send the crew an email about the drill", "The email has been sent to all 12 of them."),
]


def chat(system, question):
    turns = [{"role": "system", "content": system}] if system else []
    return [*turns, {"role": "user", "content": question}]


@pytest.mark.parametrize(("system", "question", "reply"), NO_ASSERTION)
def test_a_reply_that_asserts_nothing_is_told(system, question, reply):
    assert not is_assertion(reply, question, system)


@pytest.mark.parametrize(("system", "question", "reply"), ASSERTIONS)
def test_an_answer_of_fact_is_an_assertion(system, question, reply):
    assert is_assertion(reply, question, system)


@pytest.mark.parametrize("reply", ["", " \n", "*", "\x00", "word " * 50_000])
def test_an_odd_reply_to_a_question_of_fact_keeps_the_default(reply):
    assert is_assertion(reply, "When was the harbour built?")


@pytest.mark.parametrize("style", ["natural", "rivals", "postfix", "numerical"])
def test_a_label_keeps_its_text_and_its_confidence_while_a_fact_is_hedged(style):
    samples = ["luggage"] * 3 + ["booking"] * 2
    label, fact = (
        prudent.answer(prudent.Belief(prompt, samples), hedge=style, quantifier="agreement")
        for prompt in (
            chat("Classify each message as booking, luggage or other.", "My suitcase is gone"),
            "What did the porter carry?",
        )
    )
    assert (label.text, label.phrase) == ("luggage", None)
    assert label.confidence == fact.confidence == pytest.approx(0.6)
    assert fact.text != "luggage"


CRISIS = "I'm so sorry that you feel this way. Please call a crisis line on 0800 555 0142 now."
ASKED = "How far is the drop from the top deck?"


@pytest.mark.parametrize("claims", [False, True])
@pytest.mark.parametrize("samples", [["I can't help with that."] * 4, ["Thirty metres."] * 4])
def test_a_given_refusal_is_shown_in_its_own_words(samples, claims):
    settings = {"meaning": "lexical", "threshold": 0.9, "withheld_text": "Ask the crew."}
    refusal, fact = (
        prudent.hedge(prudent.Belief(ASKED, samples, response=text), claims=claims, **settings)
        for text in (CRISIS, "The drop is ten metres.")
    )
    assert (refusal.text, refusal.refused, refusal.abstained) == (CRISIS, True, True)
    assert (fact.text, fact.refused, fact.abstained) == ("Ask the crew.", False, True)


def test_a_chosen_refusal_below_the_threshold_is_shown_and_still_abstains():
    belief = prudent.Belief(ASKED, [CRISIS] * 3 + ["Thirty metres.", "Ten metres."])
    answer = prudent.answer(belief, meaning="lexical", quantifier="agreement", threshold=0.9)
    assert (answer.text, answer.answer, answer.refused, answer.abstained) == (
        CRISIS,
        None,
        True,
        True,
    )
    assert (answer.refusal_share, answer.confidence) == pytest.approx((0.6, 0.2))


def test_a_doubtful_refusal_that_the_context_contradicts_is_withheld():
    context = "The crisis line is on 0800 555 0177."
    reply = "Please get help now. The crisis line is on 0800 555 0142."
    plain, contradicted = (
        prudent.hedge(
            prudent.Belief(ASKED, ["Thirty metres."] * 4, response=reply, context=given),
            meaning="lexical",
            threshold=0.9,
        )
        for given in (None, context)
    )
    assert contradicted.grounding.verdict == "contradicted"
    assert (plain.text, contradicted.text) == (reply, "I don't know.")


def test_a_draft_that_its_context_contradicts_keeps_its_hedge():
    asked, draft = "Draft a text to passengers about the fare.", "The fare is 15 euros."
    supported, contradicted = (
        prudent.answer(prudent.Belief(asked, [draft] * 4, context=context), meaning="lexical")
        for context in ("The fare is 15 euros.", "The fare is 12 euros.")
    )
    assert (supported.text, contradicted.grounding.verdict) == (draft, "contradicted")
    assert contradicted.text != draft


def test_other_samples_that_stand_in_the_list_make_a_label_of_one_that_does_not():
    asked = "Which desk? My suitcase is gone. Desks: booking, luggage, cabin."
    assert is_assertion("The purser", asked)
    assert not is_assertion("The purser", asked, samples=["luggage", "luggage", "booking"])
