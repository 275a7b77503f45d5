from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import prudent
from prudent.text import analyse
from prudent.text.sentences import sentence_texts, split_at_stops, split_sentences

# A bar stands for each sentence end.
CASES = [
    ("en", "Dr. Smith lives at 5 Main St. in Leeds.|He is 50."),
    ("en", "It costs approx. 5% more.|That is a lot."),
    ("en", "She moved to the U.S. in 1990.|Then she left."),
    ("en", "She moved to the U.S.|The move was hard."),
    ("en", "J. R. R. Tolkien wrote it.|It sold well."),
    ("en", "Take vitamin C.|It helps."),
    ("en", "The answer is B.|It is the only prime."),
    ("en", "He was No. 1 in Jan. 2020.|No.|He was not."),
    ("en", "It opened in 1889.[1]|It is tall [2].|Paris has it."),
    ("en", "**Paris is the capital.**|It is large."),
    ("en", "Use `a.b. C` here.|Then stop."),
    ("en", "See [the docs. Now](http://a.b/c).|Then stop."),
    ("en", "It is big (see Fig. 2. Also 3).|It is red."),
    ("en", "The total is 42.|5 of them are red."),
    ("en", "Martin Luther King Jr. was born in 1929.|He died in 1968."),
    ("en", "It was made by Apple Inc.|It sold well."),
    ("en", "Buy fruit, e.g. Apples.|Eat them."),
    ("en", "Is it Lima?|Yes!|It is."),
    ("en", "Yahoo! is a firm.|iPhones are phones."),
    ("en", "Wait... it is 5.|Done."),
    ("en", "Roe v. Wade was decided in 1973.|It fell."),
    ("en", "He has a Ph.D. in law.|He teaches."),
    ("en", "It is 5 m.|That is long."),
    ("en", "It opens at 9 a.m. on Monday.|It shuts at 5 p.m.|You must book."),
    ("en", "So x = 3.|Therefore y = 4."),
    ("en", "He was born in 1950.|1960 was bad."),
    ("en", "Lt. Col. John Doe served.|Gen. Lee did too."),
    ("en", "i don't know.|it may be lima."),
    ("en", "It's John's.|It isn't Mary's.|The dogs' home is near."),
    ("en", 'It is 5" long.|It is 3" wide.'),
    ("en", "The answer is no.|Paris is in France."),
    ("en", "*Mr. Bean. The Movie* is a film.|It is old."),
    ("en", "(This is one. This is two.)|Here is three."),
    ("en", "I live in Washington, D.C.|My son does too."),
    ("de", "Das Projekt kostet ca. 5 Mio. Euro im Jahr.|Es beginnt im Mai."),
    ("de", "Er kam am 3. Oktober 1990.|Dann ging er."),
    ("de", "Im 19. Jahrhundert war es z. B. kalt.|Es gab 20.|Dann mehr."),
    ("de", "Er ist der 2. Präsident.|Er ist alt."),
    ("de", "Es kostet 5 Mio.|Das ist viel."),
    ("pl", "Prof. Nowak mieszka przy ul. Długiej.|Ma psa."),
    ("pl", "Urodził się w 1871 r. w Zamościu.|Zmarł m.in. tam."),
    ("fr", "M. Dupont habite à Paris.|Il a un chien."),
    ("fr", "Est-ce vrai ?|Oui !|Il est né en 52 av. J.-C. à Rome."),
    ("es", "El Sr. García vive en EE. UU. desde 1990.|¿Tiene perro?|Sí."),
    ("it", "Il dott. Rossi abita a Roma.|Ha un cane."),
    ("pt", "A Dra. Silva mora na Av. Paulista.|Ela tem um cão."),
    ("nl", "Dhr. Jansen woont o.a. in Breda.|Hij heeft een hond."),
    ("ru", "Он живёт на ул. Ленина в г. Москве.|У него есть пёс."),
    ("ru", "А. С. Пушкин родился в 1799 г.|Он поэт."),
    ("uk", "Він живе на вул. Шевченка.|Він має пса."),
    ("cs", "Narodil se 5. května 1990.|Doc. Novák ho učil."),
    ("fi", "Hän syntyi 5. toukokuuta.|Hän on esim. Suomesta."),
    ("sv", "Han bor t.ex. i Lund.|Han har hund."),
    ("tr", "Prof. Dr. Ali geldi.|Sonra gitti."),
    ("zh", "今天下雨。|明天晴！|好吗？"),
    ("zh", "他说：“好。”|然后走了。"),
    ("zh", "价格是3.5元。|很便宜。"),
    ("ja", "彼は「行く。すぐ戻る。」と言った。|本当です。"),
    ("ko", "수도는 리마입니다.|큰 도시입니다."),
    ("hi", "डॉ. शर्मा दिल्ली में रहते हैं।|उनके पास कुत्ता है।"),
    ("ar", "هل هي ليما؟|نعم، هي ليما.|شكرا."),
    ("el", "Είναι η Λίμα;|Ναι, είναι."),
    ("ur", "یہ لیما ہے۔|یہ بڑا ہے۔"),
    ("hy", "Սա Լիման է։|Այն մեծ է։"),
    ("en", "I don't know.|maybe it is Lima."),
    ("en", "She left the U.S.|However, she came back."),
    ("en", "He studied art.|Picasso taught him."),
    ("de", "Bitte nennen Sie ggf. Ihre Nummer bzw. Ihr Konto.|Danke."),
    ("pl", "To szkoła im. Jana Pawła.|Jest duża."),
]


def sentences(text, language=None):
    analysed = analyse(text, language)
    return [analysed[span] for span in analysed.sentences]


@pytest.mark.parametrize(("language", "marked"), CASES)
def test_hard_cases_with_and_without_their_language(language, marked):
    text = marked.replace("|", "" if language in ("zh", "ja") else " ")
    assert sentences(text, language) == sentences(text) == marked.split("|")


def test_blocks_bound_sentences_and_code_has_none():
    text = (
        "# A title\n\nThe first line was wrapped\nto fit.\n\nNext:\n\n1. One. Two\n2. Three\n\n"
        "```\nx. Y\n```\n\n| a | b |\n|-|-|\n| c. D | e |\n\n> Quoted.\n> Again."
    )
    assert sentences(text) == [
        *("A title", "The first line was wrapped\nto fit.", "Next:", "One.", "Two", "Three"),
        *("a", "b", "c. D", "e", "Quoted.", "Again."),
    ]


def test_in_plain_text_a_line_break_ends_a_sentence_and_emphasis_hides_no_end():
    text = "  one line\r\nanother\n\n**I do not know. It may be Lima**"
    assert sentence_texts(text) == ["one line", "another", "**I do not know.", "It may be Lima**"]


def test_a_leading_number_is_a_result_unless_it_is_a_day():
    assert sentence_texts("18. A tempting answer is 9.") == ["18.", "A tempting answer is 9."]
    assert sentence_texts("3. Oktober 1990") == ["3. Oktober 1990"]


@given(st.lists(st.sampled_from([*'aB1 .!?。«"(*`>\n\r\ud800', "Dr", "The", "über", ". "])))
def test_plain_sentences_are_in_order_and_lose_only_white_space(parts):
    spans = split_sentences(text := "".join(parts))
    assert all(one[1] <= other[0] for one, other in pairwise(spans))
    kept = [text[start:end] for start, end in spans]
    assert all(sentence == sentence.strip() != "" for sentence in kept)
    assert "".join("".join(kept).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "claims",
    [
        ["Das Projekt kostet ca. 5 Mio. Euro im Jahr.", "Es beginnt im Mai."],
        ["Prof. Nowak mieszka przy ul. Długiej.", "Ma psa."],
    ],
)
def test_an_abbreviation_does_not_cut_a_claim(claims):
    belief = prudent.Belief("?", [" ".join(claims)] * 3)
    answer = prudent.hedge(belief, claims=True, meaning="overlap")
    assert [claim.text for claim in answer.claims] == claims


def test_a_label_ends_its_sentence_where_every_stop_counts():
    parts = split_at_stops("**Take B.** C. Lewis weighs 3.5 kg\n选乙。不选甲")
    assert parts == ["**Take B.**", "C.", "Lewis weighs 3.5 kg", "选乙。", "不选甲"]
