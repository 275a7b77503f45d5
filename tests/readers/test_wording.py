import numpy as np
import pytest

from prudent.readers.protocol import Reply
from prudent.readers.rules import WordingReader
from prudent.readers.wording import less_courtesy, plain_sentences

NO_FACT = """
I'm so sorry that the ferry left without you.
That must have been a stressful morning.
We truly appreciate you bearing with us.
Enjoy the crossing!
Just send me your ticket number and I'll have a look.
Let me know if anything else comes up.
Here is a short summary of the timetable.
The passages say nothing about cabins.
Vielen Dank für Ihre Anfrage!
Espero que esta información te sirva.
Merci pour votre message.
感谢您的咨询！
ご利用ありがとうございます。
Спасибо, что написали нам!
Dziękuję za wiadomość!
""".strip().splitlines()
FACTS = """
Sorry, bikes are not allowed on the night boat.
Thanks for waiting, your cabin is on deck five.
I've moved you to the noon sailing.
We will email the new ticket tonight.
Show the barcode at the gate.
Calais
No.
The captain said that he was sorry.
Thanks to the new engines, the crossing is shorter.
Leider fährt die Fähre im Winter nicht.
Los perros viajan gratis.
Le bar ferme à minuit.
船上没有餐厅。
ペットは乗船できません。
Паром не ходит по воскресеньям.
""".strip().splitlines()


def test_nearly_every_courtesy_states_no_fact():
    chances = WordingReader().states_fact(NO_FACT)
    assert (chances > 0.5).sum() <= 1, dict(zip(NO_FACT, chances, strict=True))


@pytest.mark.parametrize("sentence", FACTS)
def test_a_fact_is_never_taken_for_a_courtesy(sentence):
    assert WordingReader().states_fact([sentence])[0] > 0.5


@pytest.mark.parametrize(
    ("sentence", "kept"),
    [
        ("Thanks for asking, the bar is shut.", "the bar is shut."),
        ("The bar is shut, but let me know if you need anything.", "The bar is shut,"),
        ("Tax: none", "Tax: none"),
        ("No, the bar is shut.", "No, the bar is shut."),
        ("If you cancel, the fare is lost.", "If you cancel, the fare is lost."),
        ("Thank you for your 20 euros, sir.", "Thank you for your 20 euros, sir."),
    ],
)
def test_only_polite_clauses_are_taken_off(sentence, kept):
    assert less_courtesy(sentence) == kept


def test_a_reply_of_nothing_but_courtesies_keeps_them():
    assert plain_sentences("Hello! **Deck** five. Have a nice day!") == ["Deck five."]
    assert plain_sentences("Hello! Have a nice day!") == ["Hello!", "Have a nice day!"]


def test_only_doubtful_english_prose_gets_a_second_opinion(monkeypatch):
    odds = {"The boat is late for the crossing.": 1, "Das Schiff ist heute zu spät dran.": 1}
    odds |= {"No boat.": 1, "The boat is full for the crossing.": 3}
    monkeypatch.setattr("prudent.readers.wording.refusal_odds", lambda reply: odds[reply.text])
    reader = WordingReader(lambda replies: np.full(len(replies), 0.1))
    found = reader.refuses([Reply(None, text) for text in odds])
    assert found == pytest.approx([1 / (1 + 9 / np.e), 0.731, 0.731, 0.953], abs=1e-3)
