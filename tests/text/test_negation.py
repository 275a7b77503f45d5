import pytest

import prudent
from prudent.text import analyse
from prudent.text.negation import is_negation, negations_in, rules_out


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It isn't Lima, and never was.", ["isn't", "never"]),
        ("It is not only large, but No. 1 in the world.", []),
        ("It takes no more than five days.", ["no"]),
        ("Das ist nicht nur teuer, sondern auch keine Hilfe.", ["keine"]),
        ("Ce n'est pas la capitale.", ["n", "pas"]),
        ("Ele mora no Brasil e não tem carro.", ["não"]),
        ("Це не дозволено.", ["не"]),
        ("यह राजधानी नहीं है।", ["नहीं"]),
        ("这两个不同，我不喜欢。", ["不"]),
        ("首都ではありません。", ["ません"]),
    ],
)
def test_negations_are_found_in_the_texts_own_language(text, found):
    analysed = analyse(text)
    assert [analysed[span] for span in analysed.negations] == found


def test_a_word_that_only_excludes_counts_when_asked_for():
    assert negations_in("tea without milk", "en") == []
    assert negations_in("tea without milk", "en", excluding=True) == [(4, 11)]


def test_a_script_without_spaces_is_read_in_any_language():
    assert negations_in("不是", "en") == [(0, 1)]


def test_a_lone_word_is_read_in_the_language_where_it_is_commonest():
    assert all(map(is_negation, ["not", "isnt", "nicht", "pas", "não", "не", "nie", "不"]))
    assert not any(map(is_negation, ["et", "en", "se", "pole", "lima", "note"]))


@pytest.mark.parametrize(
    ("said", "denied"),
    [
        ("The shop will accept returns by post.", "The shop wont accept returns by post."),
        ("Die Ware wird bei uns erstattet.", "Die Ware wird bei uns keinesfalls erstattet."),
        ("Obchod vám peníze za zboží vrátí.", "Obchod vám peníze za zboží nikdy nevrátí."),
    ],
)
def test_the_vote_knows_every_negation_of_the_table(said, denied):
    belief = prudent.Belief("", [said, denied] * 3)
    answer = prudent.answer(belief, meaning="overlap", quantifier="agreement")
    assert answer.confidence <= 0.5


@pytest.mark.parametrize(
    ("before", "after", "is_ruled_out"),
    [
        ("it is Lyon rather than", "", True),
        ("", "isn't the capital", True),
        ("", "ist es nicht", True),
        ("", "ではない", True),
        ("", "is not only the capital", False),
        ("rather than Lyon, take", "is the capital", False),
    ],
)
def test_the_words_around_a_term_can_rule_it_out(before, after, is_ruled_out):
    assert rules_out(before, after) is is_ruled_out
