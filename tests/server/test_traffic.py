"""The view of a server's log, and labelling from it."""

import json
import shlex
from pathlib import Path

from playwright.sync_api import expect

import prudent
from tests.support import bots
from tests.support.browser import TRAP, look, press
from tests.support.judge import saying


def logged():
    return [*map(json.loads, Path("log.jsonl").read_text().splitlines())]


def label_all(served, is_right):
    for name in served.call("/v1/labels/next?count=2000").json()["ids"]:
        prudent.add_label("log.jsonl", name, is_right(name), offered=True)


def test_the_view_counts_the_log_behind_the_key_and_leads_into_labelling(
    serve, endpoint, monkeypatch, page
):
    monkeypatch.setenv("PRUDENT_API_KEY", "unused")
    served = serve(
        *endpoint.flags, "--meaning", "lexical", "--threshold", 0.6, "--log", "log.jsonl"
    )
    documents = {"context": ["The pool opens at 7am.", "We have a café. A day pass costs €12."]}
    for price in (12, 12, 15, 12):
        endpoint.respond = lambda request, price=price: saying(
            request, f"A day pass costs **€{price}**."
        )
        served.chat(f"How much is a pass? {TRAP}", documents)
    for path in ("/v1/traffic", "/label/item", "/label/outlook?risk=0.1"):
        assert served.call(path).status == 401
    assert served.call("/label/mark", {"key": "k", "correct": True}).status == 401
    page.goto(f"{served.url}/traffic")
    expect(page.locator("#key")).to_be_focused()
    page.keyboard.type("unused\n")
    extra = (len(endpoint.requests) - 4) / 4
    expect(page.locator("#figures b")).to_have_text(["25%", "25%", f"{round(extra + 1e-9, 1):g}"])
    expect(page.locator("#certificate")).to_contain_text("no certificate yet")
    expect(page.locator("#latest strong")).to_have_text("€15")
    expect(page.locator("#latest")).to_contain_text(TRAP)
    look(page, "traffic")
    page.get_by_role("link", name="Label replies").click()
    expect(page.locator("#place")).to_have_text("1 of 4")
    expect(page.locator("#sources h2")).to_have_text(["Document 1", "Document 2"])
    expect(page.locator("#sources mark")).to_have_text("A day pass costs €12.")
    expect(page.locator("#item")).not_to_contain_text("%")  # a verdict would sway the mark
    look(page, "marking-log")
    key = {"Authorization": "Bearer unused"}
    [turn] = served.call("/v1/labels/next?count=1", headers=key).json()["ids"]
    press(page, "n")
    expect(page.locator("#place")).to_have_text("2 of 4")
    assert {row.id: row.correct for row in prudent.read_beliefs("log.jsonl")}[turn] is False
    served.chat("And now?", documents)
    page.reload()
    expect(page.locator("#place")).to_have_text("2 of 5")


def test_the_log_is_not_shown_to_strangers_or_without_one(serve, endpoint):
    flags = [*endpoint.flags, "--meaning", "lexical"]
    assert "--log FILE" in serve(*flags).call("/v1/traffic").json()["error"]["message"]
    shared = serve(*flags, "--log", "log.jsonl", "--allow-host", "bot.test")
    assert [shared.call(path).status for path in ("/v1/traffic", "/label/item")] == [403, 403]
    assert serve(*flags, "--log", "log.jsonl").call("/v1/traffic").json()["replies"] == 0


def test_from_a_log_to_a_certificate_that_holds_and_then_breaks(serve, endpoint, cli, page):
    endpoint.respond = bots.respond
    flags = [*endpoint.flags, "--meaning", "lexical", "-n", 3, "--signal", "samples"]
    served, numbers = serve(*flags, "--log", "log.jsonl"), {}

    def ask(served, many):
        for number in many:
            body = {"messages": [{"role": "user", "content": bots.question(number)}]}
            reply = {"completion": bots.colour_for(bots.question(number), "log")}
            numbers[served.call("/v1/check", body | reply).json()["reply_id"]] = number

    ask(served, range(100))
    label_all(served, lambda name: bool(numbers[name] % 3))
    command = served.call("/label/outlook?risk=0.25").json()["command"]
    assert (result := cli(*shlex.split(command)[1:])).status == 0, result.err
    served = serve(*endpoint.flags, "--policy", "policy.json", "--log", "log.jsonl")
    certificate = page.locator("#certificate")
    ask(served, range(100, 250))
    page.goto(f"{served.url}/traffic")
    expect(certificate).to_contain_text("has not been tested")
    expect(page.locator("#drift")).to_contain_text("no sign of it")
    label_all(served, lambda name: bool(numbers[name] % 3))
    page.reload()
    expect(certificate).to_contain_text("Your labels confirm it")
    expect(certificate).to_contain_text(
        str(prudent.audit("log.jsonl", "policy.json", sequential=True))
    )
    for name in [*numbers][100:]:
        prudent.add_label("log.jsonl", name, False, offered=True)
    ask(served, range(300, 450, 3))  # only questions at which the bot guesses
    page.reload()
    expect(certificate).to_contain_text("No. Your labels show more errors")
    expect(page.locator("#drift")).to_contain_text("less sure than it was")
    withheld = sum(row["verdict"]["abstained"] for row in logged() if "verdict" in row)
    expect(page.locator("#figures")).to_contain_text(f"{withheld} of 300 replies")
    look(page, "traffic-broken")
    offered = cli(*shlex.split(certificate.locator("pre").inner_text())[1:])
    assert (offered.status, "To certify it again" in offered.out) == (0, True)
