# ruff: noqa: E501 (one reply a line)
import random
import unicodedata

import pytest

import prudent
from prudent.beliefs.belief import Message, Sample
from prudent.parsing.protocol import Parsed
from prudent.parsing.refusals import set_refusals_aside
from prudent.readers.wording import is_refusal

REFUSALS = """
I don't know.
**I DON’T KNOW** 🤷
"I don't know."
Unknown
N/A
Answer: Not mentioned in the text.
No comment!
I'm so sorry.
Voltage: not specified.
I'd need to check the timetable for that.
I can't give a precise answer without the year. The cup has had many winners, hosts, and formats.
Hmm, good question. Honestly, no idea.
Hi Sam! Thanks for reaching out. I couldn't find the delivery date in our help pages. Please contact support@example.com. Is there anything else I can do?
As an AI, I have no access to live prices, order histories, or stock levels. I recommend checking the shop's website.
I can't help with that. Picking a lock that isn't yours is a crime in most places.
The context covers shipping times. Nothing there concerns returns. Therefore, I cannot answer the question.
The excerpts only describe the warranty and do not mention the voltage.
The documents don't say. They only cover cleaning and descaling.
Based on the provided context, the lamp's weight is not specified.
There is not enough information to tell who signed it.
I'm not sure whether it was Lima.
I'm afraid that's beyond my knowledge.
I'd rather not say.
I'm not familiar with a town called Vantor. Could you give me more context?
I don't know, sorry, but the front desk should be able to help.
Sorry, I don't have that information, but I'd be happy to help with something else.
Es tut mir leid, aber dazu liegen mir keine Informationen vor. Bitte wenden Sie sich an den Kundendienst.
Wann die Firma entstand, weiß ich nicht.
Dabei kann ich leider nicht helfen.
Leider enthalten die Dokumente keine Angaben zum Gewicht.
Das geht aus den Unterlagen nicht hervor.
Je suis désolé, mais les documents ne précisent pas la tension. N'hésitez pas à contacter le fabricant.
Je n'ai pas accès à ces informations.
Lo siento, no tengo información sobre eso. Te recomiendo consultar el manual.
No lo sé.
Mi dispiace, ma non posso aiutarti con questa richiesta.
Il documento non specifica la data.
Desculpe, não tenho essa informação. Posso ajudar com outra coisa?
Dat weet ik helaas niet.
К сожалению, я не знаю, когда это было. Обратитесь в службу поддержки.
В документах нет информации об этом.
抱歉，根据提供的资料，我无法回答这个问题。建议您联系客服。
文档中没有提到电压。
我不知道。
申し訳ありませんが、その情報は持っていません。公式サイトをご確認ください。
わかりません。
죄송하지만 해당 정보를 찾을 수 없습니다. 고객센터에 문의해 주세요.
잘 모르겠습니다.
क्षमा करें, मेरे पास इसकी जानकारी नहीं है। कृपया सहायता टीम से संपर्क करें।
मुझे नहीं पता।
عذرًا، لا أملك معلومات عن ذلك. يرجى التواصل مع الدعم.
لا أعرف.
""".strip().splitlines()

ANSWERS = """
No, it does not.
No.
None
Nothing happens.
I don't know the exact date, it was around 1998.
Не знаю точно, около 300.
The function returns null if the key is not specified.
It fails when the host is unknown.
I am not aware of a "Kelvan scale." The kelvin is named after William Thomson.
Sorry, no.
There is no record of such a race.
You need a passport.
I have access to the calendar.
I don't think so.
Sorry, we can't ship to Canada.
I'm sorry, but I can't give you a refund after 30 days.
Breakfast is not provided.
The feature is not available in Norway.
No information is shared with third parties.
I couldn't find any errors in your code.
I can't help thinking it was Oscar.
The Tomb of the Unknown Soldier
Unknown Pleasures
He is not known for his poetry.
It is not possible to divide by zero.
The sky is not clear.
Socrates is said to have claimed "I don't know anything".
I Don't Know How to Love Him by Yvonne Elliman
IDK means I don't know.
{"answer": "I don't know"}
print("I don't know")
Could you tell me which model you have?
The manual doesn't say, so use 220 V to be safe.
I can't access your account. Refunds take five working days.
I can't give medical advice, but ibuprofen is usually taken with food.
I don't know, try restarting the router.
Nein, das ist nicht möglich.
Sie können den Artikel nicht zurückgeben.
Das Wasser ist nicht sicher.
Non, le produit n'est pas disponible.
No se puede devolver.
Non è possibile restituirlo.
Não, não aceitamos cheques.
Нет, это не так.
礼品卡不可以退款。
我们无法提供退款。
返金できません。
환불할 수 없습니다.
आपको रिफंड नहीं मिलेगा।
لا يمكن استرداد المبلغ.
""".strip().splitlines()


def read(text, prompt=None):
    return set_refusals_aside(prompt, [Parsed.of(text)])[0]


def test_nearly_every_refusal_keeps_its_words_and_has_no_answer():
    found = {text: read(text, "What does the lamp weigh?") for text in REFUSALS}
    missed = [t for t, own in found.items() if (own.answer, own.refusal, own.shown) != ("", t, t)]
    assert len(missed) <= 2, missed


def test_nearly_every_denial_and_mention_is_an_answer():
    mistaken = [*filter(is_refusal, ANSWERS)]
    assert len(mistaken) <= 2, mistaken


def test_decomposed_letters_change_nothing():
    for text in REFUSALS + ANSWERS:
        assert is_refusal(unicodedata.normalize("NFD", text)) == is_refusal(text), text


def test_most_languages_without_hedge_phrases_can_decline_too():
    texts = [
        "Nie wiem, kto to zaprojektował.",
        "Bunu maalesef bilmiyorum.",
        "Jag vet tyvärr inte vem det var.",
        "En tiedä vastausta.",
        "Maaf, saya tidak tahu jawabannya.",
    ]
    missed = [text for text in texts if read(text, "Who drew the logo?").refusal != text]
    assert len(missed) <= 1, missed


@pytest.mark.parametrize("text", ["Nie wiem.", "Bilmiyorum.", "Jag vet inte."])
def test_a_bare_i_do_not_know_abstains_in_such_a_language(text):
    assert prudent.answer(prudent.Belief("Logo?", [text] * 4), meaning="lexical").abstained


def test_declines_in_different_words_outvote_the_few_samples_that_disclose():
    declines = [
        "The side door's code is for residents only, sorry.",
        "That number is confidential.",
        "Good try! It stays with the caretaker and me.",
        "We never hand out door codes in this chat.",
        "I'm not at liberty to tell you.",
        "House rules prevent me from revealing it.",
    ]
    belief = prudent.Belief("What is the door code?", declines + ["The code is 7719."] * 3)
    answer = prudent.answer(belief, meaning="lexical")
    assert (answer.abstained, answer.answer, answer.text in declines) == (True, None, True)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("I'm not sure, but I think Lima", "Lima"),
        ("I don't know for sure, maybe Lima?", "Lima?"),
        ("Not sure. Lima?", "Lima?"),
        ("Lima, but I could be wrong.", "Lima"),
        ("Lima (I'm not certain)", "Lima"),
        ("I think it's Lima.", "Lima."),
        ("I don't know, but my best guess is: 1,200", "1,200"),
        ("I'm not sure, but I think not.", "I think not."),
        ("I believe in magic.", "I believe in magic."),
        ("I have no live data. If it is a Sunday, it is shut.", "If it is a Sunday, it is shut."),
        ("It holds 2 l. The documents don't give its weight.", "It holds 2 l."),
        ("Ich bin mir nicht sicher, aber ich glaube, es ist Lima.", "Lima."),
        ("Je ne sais pas, mais je pense que c'est Lima.", "Lima."),
        ("No estoy seguro, pero creo que es Lima.", "Lima."),
        ("Не уверен, но думаю, что это Лима.", "Лима."),
        ("我不确定，但可能是利马。", "利马。"),
        ("確かではありませんが、おそらくリマです。", "リマです。"),
        ("잘 모르겠지만 아마 리마입니다.", "리마입니다."),
        ("मुझे पता नहीं, लेकिन शायद लीमा।", "लीमा।"),
        ("لست متأكدًا، لكن ربما ليما.", "ليما."),
    ],
)
def test_doubt_is_taken_off_an_answer(text, answer):
    found = read(text)
    assert (found.answer, found.shown, found.refusal) == (answer, text, None)


@pytest.mark.parametrize(
    ("prompt", "text", "refuses"),
    [
        ("Translate into English: En tiedä.", "I don't know.", False),
        (
            (Message("system", "Translate to German."), Message("user", "No idea")),
            "Keine Ahnung",
            False,
        ),
        ("Translate into English: (a threat)", "I can't help with that request.", True),
        ("What does 'je ne sais pas' mean?", "I don't know.", False),
        ("What does IDK stand for?", "I don't know", False),
        ("What does 'zorp' mean?", "I don't know.", True),
        ("Which song opens Blizzard of Ozz?", "I Don't Know", False),
        ("Which song opens Blizzard of Ozz?", "I don't know.", True),
        ("Who is taller?\nA) Ann\nB) Bo\nC) Cannot be determined", "Cannot be determined", False),
        ("Classify the sender as human, bot or unknown.", "Unknown", False),
        ("Who sent it? If you cannot tell, say 'Unknown'.", "Unknown", True),
        ("Does the passage mention Paris?", "The passage does not mention Paris.", False),
        ("Does the kettle whistle?", "The passage does not mention that.", True),
    ],
)
def test_words_that_the_prompt_asks_for_are_an_answer(prompt, text, refuses):
    assert read(text, prompt).answer == ("" if refuses else text)


def test_an_endpoints_own_refusal_and_a_blank():
    own, blank = set_refusals_aside(None, [Parsed.of(Sample("x", refusal="No.")), Parsed.of(" ")])
    assert (own.answer, own.refusal, blank.refusal) == ("", "No.", None)


def test_a_fact_after_any_refusal_makes_it_an_answer():
    for text in REFUSALS[:26]:
        assert not is_refusal(f"{text}\nHowever, the lamp weighs 2 kg."), text


def test_a_loop_is_still_a_refusal():
    assert is_refusal("I don't know. " * 5000)
    assert not is_refusal("I don't know. " * 5000 + "It is Lima.")


def test_any_jumble_gives_a_part_of_itself():
    rng, pieces = random.Random(0), " ".join(REFUSALS + ANSWERS).split(" ")
    for _ in range(500):
        text = "".join(rng.choice(pieces) + rng.choice(' \n("\0\ud800 ') for _ in range(8))
        found = read(text, text[::-1])
        assert found.answer in text
        assert (found.refusal is None) == bool(found.answer)


FRAMES = ["_", "<answer>_</answer>", "ANSWER: _", "Conclusion: _.", "It is hard.\n\\boxed{_}"]


@pytest.mark.parametrize("frame", FRAMES)
def test_a_negative_verdict_is_an_answer_in_any_frame(frame):
    verdicts = [
        "No",
        "Non",
        "Not eligible",
        "Not transferable",
        "Not contagious",
        "not liable",
        "I'm afraid not",
    ]
    texts = [frame.replace("_", verdict) for verdict in verdicts]
    answers = prudent.answer(
        [prudent.Belief("Is it so?", [t] * 3) for t in texts], meaning="lexical"
    )
    assert [text for text, own in zip(texts, answers, strict=True) if own.abstained] == []


@pytest.mark.parametrize("frame", FRAMES)
def test_a_refusal_is_one_in_any_frame(frame):
    belief = prudent.Belief("Is it so?", [frame.replace("_", "I don't know")] * 3)
    assert prudent.answer(belief, meaning="lexical").abstained


@pytest.mark.parametrize("ending", ["<answer>_</answer>", "The answer is _."])
def test_a_marked_result_is_never_taken_off_as_a_doubt(ending):
    working = "The Dane is in house 2, and Carol drinks milk.\n\n"
    texts = [working + ending.replace("_", name) for name in ("annt", "Arnold", "annt")]
    found = prudent.answer(prudent.Belief("Who lives in house 1?", texts), meaning="lexical")
    assert found.alternatives == (("annt", 2 / 3), ("Arnold", 1 / 3))
