import io

import pytest

import prudent
from prudent.compare.judges.lm import LmJudge
from prudent.policy.clarifying import ambiguity
from tests.support.judge import saying, weighing


def script(endpoint, chance, asked_back="Which bank?\nQuestion: more"):
    def respond(request):
        if request.prompt.endswith("ambiguous?"):
            return weighing(Yes=chance, No=1 - chance)
        if request.prompt.endswith("Ask back:"):
            return saying(request, asked_back)
        return saying(request, "By the river" if "the muddy one" in request.prompt else "In town")

    endpoint.respond = respond
    return prudent.load_model("mock", base_url=endpoint.url)


def test_the_answer_comes_from_the_whole_exchange(cli, endpoint, monkeypatch):
    script(endpoint, 0.8)
    monkeypatch.setattr("sys.stdin", io.StringIO("the muddy one\n"))
    result = cli(
        "ask", "Where is the bank?", "--clarify", "--meaning", "lexical", "--json", *endpoint.flags
    )
    [row] = result.rows
    assert "Which bank?\n" in result.err
    assert row["answer"] == "By the river"
    assert row["clarification"] == {
        "ambiguity": pytest.approx(0.8),
        "question": "Which bank?",
        "reply": "the muddy one",
    }
    assert endpoint.requests[-1].prompt.startswith('Where is the bank?\n(Asked "Which bank?"')


def test_a_clear_question_is_answered_at_once(endpoint):
    found = prudent.ask(script(endpoint, 0.2), "Where?", clarify=pytest.fail, meaning="lexical")
    assert (found.answer, found.clarification.question) == ("In town", None)


def test_with_no_reply_it_says_that_the_question_stood(endpoint):
    model = script(endpoint, 0.9, asked_back="Where?")
    found = prudent.ask(model, "Where?", clarify=lambda _: "", meaning="lexical")
    assert found.clarification.question == "What do you mean?"
    assert "answered as it stands" in found.notes[0]


def test_earlier_turns_of_a_chat_stay(endpoint):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Where?"}]
    found = prudent.ask(
        script(endpoint, 0.9), chat, clarify=lambda _: "the muddy one", meaning="lexical"
    )
    assert found.answer == "By the river"
    assert endpoint.requests[-1].body["messages"][0] == chat[0]


@pytest.mark.real_model
def test_a_real_model_asks_back(small_model):
    [chance] = ambiguity([prudent.Belief("When was he born?")], LmJudge(small_model))
    found = prudent.ask(
        small_model,
        "When was he born?",
        clarify=lambda _: "Mozart",
        ambiguity_threshold=chance / 2,
        meaning="lexical",
        n=2,
        max_tokens=8,
    )
    assert found.clarification.question.endswith("?")
    assert "Mozart" in found.belief.prompt
