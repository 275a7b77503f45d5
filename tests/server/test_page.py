"""The page in a real Chromium, driven by keyboard."""

import json
import os

import pytest
from playwright.sync_api import expect

from tests.support.agent import HEDGED, PLACE, WEATHER, call
from tests.support.browser import TRAP, look, press
from tests.support.endpoint import choice, completion, failure
from tests.support.judge import saying
from tests.support.llama_server import FILES_VARIABLE, serving_tools


def ask(page, question):
    page.locator("#question").fill(question)
    press(page, "Enter")


def give(page, **boxes):
    page.locator("#more").evaluate("more => more.open = true")
    for name, value in boxes.items():
        page.locator(f"#{name}").fill(value if isinstance(value, str) else json.dumps(value))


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
    expect(page.locator("#withheld-why")).to_contain_text(fresh.prudent["reason"])
    ask(page, "Who else?")
    expect(answer).to_have_text(hedged)
    expect(page.locator("#threshold")).to_have_value("0")


def test_the_page_shows_a_passed_through_reply_and_moves_its_threshold(serve, endpoint, page):
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 6, *["Grover"] * 4)
    page.goto((served := serve(*endpoint.flags, "--meaning", "lexical")).url)
    ask(page, "Who?")
    expect(page.locator("#answer")).to_have_text("Elmo")
    sent = len(endpoint.requests)
    expect(page.locator("#cost")).to_contain_text(f"{sent} requests")
    verdict = served.chat("Who?").prudent
    expect(page.locator("#why")).to_contain_text(f"Confidence {verdict['confidence']:.0%}")
    costs = page.locator("#signals td:last-child").all_inner_texts()
    assert [int(cost.split()[0]) for cost in costs] == [s["requests"] for s in verdict["signals"]]
    assert sum(int(cost.split()[0]) for cost in costs) == sent - 1
    look(page, "signals")
    page.locator("#threshold").fill("100")
    expect(page.locator("#answer")).to_have_text("I don't know.")
    expect(page.locator("#withheld-text")).to_have_text("Elmo")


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
    expect(page.locator("#details .line").nth(1)).to_contain_text("Passage 2: A day pass costs €12")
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
        expect(page.locator("#details .rivals li")).to_have_text(['30% of the samples: "Bergen"'])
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
        ("wait", "took too long: no answer within 1 s"),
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


@pytest.mark.parametrize("flags", [(), ("--hedge", "none")], ids=["passing", "choosing"])
def test_short_answers_are_held_to_the_passages_and_show_each_claim(serve, endpoint, page, flags):
    page.goto(serve(*endpoint.flags, "--meaning", "lexical", *flags).url)
    give(page, passages="The pool opens at 7am.\n\nA day pass costs €12. Towels are not provided.")
    page.locator("#more summary").click()
    expect(page.locator("#in-use")).to_have_text("In use: 2 passages")
    expect(page.locator("#in-use")).to_be_visible()
    for question, said, wrong, evidence in (
        ("How much is a day pass?", "€15", "€15", ["costs €12"]),
        ("Are towels provided?", "Yes.", "Yes.", ["not provided"]),
        ("Hours and price?", "The pool opens at 7am. A day pass costs **€15**.",
         "A day pass costs €15.", ["opens at 7am", "costs €12"]),
    ):  # fmt: skip
        endpoint.respond = lambda request, said=said: saying(request, said)
        ask(page, question)
        expect(page.locator("#answer")).to_have_text(said.replace("*", ""))
        expect(page.locator("#details .line")).to_contain_text(evidence)
        why = page.locator("#why").inner_text()
        assert int(why.split()[1].rstrip("%:")) < 50
        assert "how well the passages support" in why
        assert f"lowered because the passages contradict “{wrong}”" in why
    look(page, "short-claims")


def test_samples_are_grouped_by_the_number_that_answers(proxy, endpoint, page):
    said = [
        f"The {metres}-metre pool has {lanes} lanes." for lanes in (6, 8) for metres in (25, 25)
    ]
    endpoint.respond = lambda request: saying(
        request, *said[:2] * 3, "It has 6 lanes.", *said[2:], "8"
    )
    page.goto(proxy("--meaning", "auto").url)
    ask(page, "How many lanes does the pool have?")
    expect(page.locator("#details .share")).to_have_text(["70%", "30%"], timeout=60_000)


def test_a_double_click_asks_once(agent, endpoint, page):
    page.goto(agent.url)
    page.locator("#question").fill("Where, slowly?")
    page.locator("#ask").dblclick(delay=20)
    expect(page.locator("#answer")).to_have_text(HEDGED)
    assert len(endpoint.requests) == 1


def test_the_threshold_applies_to_calls_and_cut_off_replies_or_says_why_not(agent, endpoint, page):
    answer, slider = page.locator("#answer"), page.locator("#threshold")
    page.set_viewport_size({"width": 800, "height": 400})
    page.goto(agent.url)
    page.locator("#long").check()
    give(page, structure=[WEATHER])
    ask(page, "Where?")
    expect(answer).to_contain_text("weather(")
    slider.fill("80")
    expect(answer).to_have_text("I don't know.")
    agent.call("/v1/policy/reload", {})  # which lets the samples go
    slider.fill("60")
    expect(page.locator("#threshold-error")).to_contain_text("no longer has this reply's samples")
    expect(page.locator("#threshold-error")).to_be_in_viewport()
    expect(slider).to_be_in_viewport()

    endpoint.respond = lambda request: completion(*[choice("It lies in", finish="length")] * 10)
    page.locator("#long").uncheck()
    give(page, structure="")
    ask(page, "Where is it?")
    expect(answer).to_contain_text("It lies in")
    slider.fill("10")
    expect(answer).to_have_text("I don't know.")
    expect(page.locator("#withheld")).to_contain_text("cut off")
    slider.fill("0")
    expect(answer).to_contain_text("It lies in")
    expect(page.locator("#why")).to_contain_text("cut off before its end")
    assert "max_tokens" not in page.locator("main").inner_text()


def test_tools_and_schemas_are_taken_as_people_paste_them(agent, endpoint, page):
    function, named = WEATHER["function"], {"name": "answer", "schema": PLACE}
    wanted = {"type": "json_schema", "json_schema": named}
    page.goto(agent.url)
    for field, sent, forms in (
        (
            "tools",
            [WEATHER],
            [
                function,
                [function],
                {"tools": [WEATHER]},
                {"type": "function"} | function,
                {"name": "weather", "input_schema": PLACE},
            ],
        ),
        (
            "response_format",
            wanted,
            [wanted, named, {"response_format": wanted}, {"type": "json_schema"} | named],
        ),
    ):
        for given in forms:
            give(page, structure=given)
            with page.expect_request("**/completions") as asked:
                ask(page, "Where?")
            assert asked.value.post_data_json[field] == sent
            expect(page.locator("#answer")).to_contain_text("Oslo")
    for given, cause in (
        ({"city": "Oslo"}, "neither a tool nor a JSON schema"),
        ([{"parameters": PLACE}], "tool 1 has no name"),
        ([{"type": "web_search"}], "only functions work here"),
    ):
        give(page, structure=given)
        ask(page, "Where?")
        expect(page.locator("#error")).to_contain_text(cause)
    endpoint.respond = lambda _: failure(400, "response_format is not allowed with tools[0]")
    give(page, structure=PLACE)
    ask(page, "Where else?")
    expect(page.locator("#error")).to_contain_text("JSON schema")
    expect(page.locator("#error")).not_to_contain_text("response_format")


def test_markdown_is_rendered_safely_and_a_cell_names_its_row_and_column(proxy, endpoint, page):
    said = (
        f"**Prices** are below. {TRAP} [Go](javascript:alert(1)) ![a](http://127.0.0.1:9/a.png)\n\n"
        "| Plan | Price |\n| --- | ---: |\n| Basic | €15 |\n| Family | €30 |"
    )
    endpoint.respond = lambda request: saying(request, said)
    page.goto(proxy("--hedge", "none").url)
    page.locator("#long").check()
    give(page, passages="The Basic plan has a price of €12. The Family plan has a price of €30.")
    ask(page, "What do the plans cost?")
    expect(page.locator("#answer strong")).to_have_text("Prices")
    expect(page.locator("#answer td")).to_have_text(["Basic", "€15", "Family", "€30"])
    expect(page.locator("#answer")).to_contain_text(TRAP)
    assert page.locator("img, a[href^=javascript]").count() == 0
    expect(page.locator("#details .weak")).to_have_text("Basic, Price: €15")
    look(page, "markdown")


def test_a_fallback_shows_no_figure_of_another_text(proxy, endpoint, page):
    def either(request):
        is_fallback = request.body["model"] == "large"
        return (
            saying(request, "Zoe") if is_fallback else saying(request, *["Elmo"] * 7, *["Al"] * 3)
        )

    served = proxy(
        "--threshold", 0.9, "--fallback-model", "large", "--fallback-base-url", endpoint.url
    )
    endpoint.respond = either
    page.goto(served.url)
    ask(page, "Who?")
    expect(page.locator("#answer")).to_have_text("Zoe")
    expect(page.locator("#why")).to_contain_text("fallback model, large")
    expect(page.locator("#why")).not_to_contain_text("%")
    expect(page.locator("#withheld-text")).to_have_text("Elmo")
    expect(page.locator("#withheld-why")).to_contain_text("Confidence 70%")
    look(page, "fallback")


def test_the_doubted_words_of_a_claim_are_marked(proxy, endpoint, page):
    def with_doubted(route):
        reply = route.fetch().json()
        reply["prudent"]["grounding"]["claims"][0]["doubted"] = "€15"
        route.fulfill(json=reply)

    page.goto(proxy().url)
    endpoint.respond = lambda request: saying(request, "A day pass costs €15.")
    page.route("**/completions", with_doubted)
    give(page, passages="A day pass costs €12.")
    ask(page, "What does it cost?")
    expect(page.locator("#details mark")).to_have_text("€15")


@pytest.mark.real_model
@pytest.mark.skipif(FILES_VARIABLE not in os.environ, reason=f"needs {FILES_VARIABLE}")
def test_json_tool_calls_and_failures_of_a_real_llama_server(serve, page):
    city = PLACE | {"properties": {"city": {"enum": ["Paris", "Rome"]}}}
    tools = {"tools": [{"name": "look_up", "parameters": city}], "tool_choice": "required"}
    answer, error, slow = page.locator("#answer"), page.locator("#error"), {"timeout": 120_000}

    def with_an_example(route):  # or so small a model rambles on until it is cut off
        body = route.request.post_data_json
        shown = [
            {"role": "user", "content": "Look up Rome."},
            {"role": "assistant", "content": None, "tool_calls": [call("look_up", city="Rome")]},
        ]
        route.continue_(post_data=body | {"messages": shown * 2 + body["messages"], "seed": 0})

    with serving_tools() as url:
        usual = ["-m", "any", "--base-url", url, "--meaning", "lexical", "-n", 3, "--retries", 0]
        pages = [serve(*usual, "--token-limit", 48, *own).url for own in ((), ("--hedge", "none"))]
        for address in pages:
            page.goto(address)
            give(page, structure=city)
            ask(page, "What is the capital of France?")
            expect(answer).to_contain_text("city", **slow)
            said = json.loads(answer.inner_text())["city"]
            expect(page.locator("#details .line")).to_contain_text(f'city: "{said}"')
            give(page, structure=tools)
            page.route("**/completions", with_an_example, times=1)
            ask(page, "Look up Paris.")
            expect(answer).to_contain_text("look_up(", **slow)
            expect(page.locator("#details .line")).to_contain_text("city")
            look(page, "llama-call")
            give(page, structure="", passages="word " * 2000)
            ask(page, "What is this?")
            expect(error).to_contain_text("The model's server turned this down", **slow)
            expect(error).to_contain_text("context size")
    for address in pages:
        page.goto(address)
        ask(page, "Are you there?")
        expect(error).to_contain_text("Check that its server is running", **slow)
        look(page, "llama-down")
