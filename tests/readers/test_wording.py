import numpy as np
import pytest

from prudent.readers.chain import Chain
from prudent.readers.protocol import Reader, Reply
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


class Unsure(Reader):
    def states_fact(self, sentences):
        return np.full(len(sentences), 0.5)

    def refuses(self, replies):
        return np.full(len(replies), 0.5)


@pytest.mark.parametrize("question", ["states_fact", "refuses"])
def test_only_doubtful_english_texts_are_left_to_the_next_reader(question, monkeypatch):
    odds = {"The boat is late.": 0.1, "Das Schiff ist zu spät.": 0.1, "The boat is full.": 9}
    monkeypatch.setattr("prudent.readers.wording.fact_odds", odds.get)
    monkeypatch.setattr("prudent.readers.wording.refusal_odds", lambda reply: odds[reply.text])
    texts = [Reply(None, text) if question == "refuses" else text for text in odds]
    alone, deferring = (
        getattr(Chain(WordingReader(defers=defers), Unsure()), question)(texts)
        for defers in (False, True)
    )
    assert alone == pytest.approx([0.525, 0.525, 1], abs=1e-3)
    assert deferring == pytest.approx([0.5, 0.525, 1], abs=1e-3)
