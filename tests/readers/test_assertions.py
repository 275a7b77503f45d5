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
    (SUPPORT, "Is there a cafe?", "Dear Ms Orr,\n\nThe cafe is on deck 5.\n\nKind regards,\nTed"),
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
