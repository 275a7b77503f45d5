"""The page in a real Chromium, driven by keyboard."""

import json

from playwright.sync_api import expect

from tests.support.agent import HEDGED, PLACE, WEATHER
from tests.support.browser import TRAP, look, press
from tests.support.judge import saying


def ask(page, question):
    page.locator("#question").fill(question)
    press(page, "Enter")


def test_a_moved_threshold_shows_what_the_api_gives_and_lasts_one_answer(proxy, endpoint, page):
    served, answer = proxy(), page.locator("#answer")
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 6, *["Grover"] * 3, TRAP)
    page.goto(served.url)
    expect(page.locator("#question")).to_be_focused()
    page.keyboard.type("Who pushed Big Bird?\n")
    expect(answer).to_have_text(hedged := "Elmo, I suspect.")
    expect(page.locator("#details summary")).to_have_text(["60%Elmo", "30%Grover", f"10%{TRAP}"])
    expect(page.locator("#cost")).to_contain_text("10 samples, 25 tokens, 1 request")
    expect(page.locator("#why")).to_contain_text("Not certified: this server's policy promises no")
    press(page, *["Tab"] * 4, *["PageUp"] * 6, "Tab", "Tab", "Tab", "Enter")
    expect(page.locator("#details [open] li")).to_have_text(["Grover"] * 3)
    expect(answer).to_have_text(hedged)
    look(page, "meanings")
    page.locator("#threshold").press("ArrowRight")
    expect(answer).to_have_text("I don't know.")
    assert len(endpoint.requests) == 1
    fresh = served.chat("Who pushed Big Bird?", {"threshold": 0.61})
    expect(page.locator("#why")).to_contain_text(fresh.prudent["reason"])
    ask(page, "Who else?")
    expect(answer).to_have_text(hedged)
    expect(page.locator("#threshold")).to_have_value("0")


def test_the_page_shows_a_passed_through_reply_and_moves_its_threshold(serve, endpoint, page):
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 6, *["Grover"] * 4)
    page.goto(serve(*endpoint.flags, "--meaning", "lexical").url)
    ask(page, "Who?")
    expect(page.locator("#answer")).to_have_text("Elmo")
    expect(page.locator("#details summary")).to_have_text(["60%Elmo", "40%Grover"])
    expect(page.locator("#cost")).to_contain_text("10 samples, 32 tokens, 2 requests")
    page.locator("#threshold").fill("61")
    expect(page.locator("#answer")).to_have_text("I don't know.")
    assert len(endpoint.requests) == 2


def test_a_lowered_threshold_keeps_the_hedge_and_loses_the_certificate(
    serve, endpoint, certified, page
):
    served = serve(*certified, "--base-url", endpoint.url)
    endpoint.respond = lambda request: saying(request, *["gold"] * 5, *["tin"] * 3, "zinc", "iron")
    page.goto(served.url)
    ask(page, "Which?")
    expect(page.locator("#answer")).to_have_text("I don't know.")
    expect(page.locator("#why")).to_contain_text("Certified: the policy answers")
    page.locator("#threshold").press("Home")
    said = served.chat("Which?", {"threshold": 0}).choices[0].message.content
    assert "gold" in said != "gold"
    expect(page.locator("#answer")).to_have_text(said)
    expect(page.locator("#why")).to_contain_text("Not certified")
    press(page, "Tab", "Enter")
    expect(page.locator("#why")).to_contain_text("Certified: the policy answers")


def test_claims_are_shown_with_their_passages(proxy, endpoint, page):
    said = "😀 The pool opens at 7am. A day pass costs €15. There is a sauna."
    page.goto(proxy().url)
    endpoint.respond = lambda request: saying(request, said)
    press(page, "Tab", "Tab", "Space", "Tab", "Enter", "Tab")
    page.keyboard.type(f"The pool opens at 7am.\n\nA day pass costs €12 {TRAP}.")
    ask(page, "Tell me about the pool.")
    expect(page.locator("#details .weak")).to_have_text("A day pass costs €15.")
    expect(page.locator("#details .mixed")).to_have_text("There is a sauna.")
    page.locator("#details summary").nth(1).press("Enter")
    expect(page.locator("#details [open] p")).to_contain_text("Passage 2: A day pass costs €12")
    look(page, "claims")
    page.locator("#threshold").fill("50")
    expect(page.locator("#answer")).to_have_text("😀 The pool opens at 7am.")


def test_tool_calls_and_json_show_each_field(agent, page):
    page.goto(agent.url)
    page.locator("#more summary").press("Enter")
    for given, shown in (([WEATHER], 'weather({"city": "Oslo"})'), (PLACE, '{"city": "Oslo"}')):
        page.locator("#structure").fill(json.dumps(given))
        ask(page, "Where?")
        expect(page.locator("#answer")).to_have_text(shown)
        expect(page.locator("#details .line").last).to_contain_text('city: "Oslo"')
        expect(page.locator("#details .share").last).to_have_text("70%")
    look(page, "fields")
    page.locator("#structure").fill("{")
    ask(page, "Where?")
    expect(page.locator("#error")).to_contain_text("not valid JSON")


def test_no_failure_leaves_the_old_answer_up(agent, proxy, endpoint, page):
    served, usual = proxy("--deadline", 1), endpoint.respond
    endpoint.respond = lambda r: usual(r)._replace(delay=2 * ("wait" in r.prompt))
    result, error = page.locator("#result"), page.locator("#error")
    page.goto(served.url)
    for question, says in (
        ("fail", "the model is down"),
        ("wait", "timed out: no answer within 1 s"),
    ):
        ask(page, "Where?")
        expect(page.locator("#answer")).to_have_text(HEDGED)
        ask(page, question)
        expect(error).to_contain_text(says)
        expect(result).to_be_hidden()
    ask(page, "wait")
    press(page, "Escape")
    expect(page.locator("#status")).to_have_text("Cancelled.")
    served.stop()
    ask(page, "Where?")
    expect(error).to_contain_text("cannot be reached. Start it again")
    look(page, "unreachable")


def test_the_key_is_asked_for(proxy, monkeypatch, page):
    monkeypatch.setenv("PRUDENT_API_KEY", "sesame-open")
    page.goto(proxy().url)
    expect(page.locator("#key")).to_be_focused()
    look(page, "key")
    page.keyboard.type("sesame-open")
    press(page, "Tab")
    page.keyboard.type("Who?\n")
    expect(page.locator("#answer")).to_contain_text("Elmo")
    expect(page.locator("#error")).to_be_empty()
