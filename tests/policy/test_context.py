"""Every form of answer is held against the context. All texts are made up."""

import json
import random

import pytest

import prudent
from prudent import Belief

FERRY = [
    "An adult ticket costs €18. A child ticket costs €7.",
    "Bicycles are not allowed on the night crossing.",
    "Tickets can be changed within 21 days of purchase.",
    "The last ferry of the season sails on 12 October 2032.",
]
INVOICE = "Invoice KX-204 from Brandt Marine, dated 9 May 2032.\nNet: €800.00\nTax: €152.00\n"
INVOICE += "Total: €952.00\nStatus: overdue"


def answered(question, reply, context=None, **settings):
    belief = Belief(question, [reply] * 5, context=context)
    return prudent.answer(belief, meaning="lexical", **settings)


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": "c", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def after_tool(question, result):
    told = {"role": "tool", "tool_call_id": "c", "content": json.dumps(result)}
    return [{"role": "user", "content": question}, call("look_up"), told]


@pytest.mark.parametrize(
    ("question", "wrong", "right"),
    [
        (
            "How much is an adult ticket?",
            "An adult ticket costs €20.",
            "An adult ticket costs €18.",
        ),
        ("How much is an adult ticket?", "€20", "€18"),
        ("How much is an adult ticket?", "€7", "€18"),
        ("How much is an adult ticket?", "€25", "€18"),  # the sum of the two prices
        ("What is the price of an adult ticket?", "€11", "€18"),  # and their difference
        ("How many days do I have to change a ticket?", "You have 30 days.", "You have 21 days."),
        ("How many days do I have to change a ticket?", "30", "21"),
        ("Are bicycles allowed on the night crossing?", "Yes.", "No."),
        ("Are bicycles allowed on the night crossing?", "Yes, they are.", "No, they are not."),
        ("Are bicycles allowed on the night crossing?", "True", "False"),
        ("Are bicycles allowed on the night crossing?", "Of course!", "Sadly not."),
        ("Can tickets be changed?", "No, they can't.", "Yes, they can."),
        ("When is the last ferry?", "It sails on 2 October 2032.", "It sails on 12 October 2032."),
        ("What does a child ticket cost?\nA) €5\nB) €7\nC) €9", "C", "B"),
    ],
)
def test_a_short_answer_is_held_to_the_context(question, wrong, right):
    assert answered(question, wrong, FERRY).confidence < 0.5
    assert answered(question, wrong, FERRY, threshold=0.9).abstained
    assert answered(question, right, FERRY).confidence > 0.8


@pytest.mark.parametrize(
    ("context", "question", "right", "wrong"),
    [
        (FERRY, "How much are an adult and a child ticket together?", "€25", "€27"),
        (FERRY, "How much are 3 adult tickets?", "They cost €54.", "They cost €48."),
        (FERRY, "How much more is an adult ticket than a child ticket?", "€11", "€13"),
        (FERRY, "What do 2 adult tickets and 3 child tickets cost?", "€57", "€59"),
        (FERRY, "I bought my ticket 6 days ago. How many days are left?", "15 days", "19 days"),
        (
            FERRY,
            "How much are 3 adult tickets?",
            "3 × €18 = €54, so €54.",
            "3 × €19 = €57, so €57.",
        ),
        ("A tent is $240. Members get 15% off.", "What does a member pay?", "$204", "$214"),
        ("The plan is £9 per month.", "What does it cost per year?", "£108", "£118"),
        ("Rope €14. Map €6. Lamp €22. Flask €9.", "What is the total?", "€51", "€61"),
        ("Billed on 25 March. Due in 10 days.", "On what date is it due?", "4 April", "9 April"),
        ("It starts at 14:00 and lasts 2 hours.", "When does it end?", "16:00", "17:00"),
        ("Mia had 20 plums. She gave 6 to Raj.", "How many plums has Mia left?", "14", "12"),
        (
            "A crate holds 12 jars. The van takes 8 crates. 5 jars broke.",
            "How many whole jars are in the van?",
            "First count the jars. 12 × 8 = 96 jars. Then 96 - 5 = 91. The answer is 91.",
            "First count the jars. 12 × 8 = 98 jars. Then 98 - 5 = 93. The answer is 93.",
        ),
        (
            "Ola earns $22 an hour. She works 7 hours a day and pays $9 for the bus.",
            "How much does she keep in 5 days?",
            "She earns $22/hour * 7 = $154.\nShe keeps 154-9=145.\n145 x 5 = 725\nAnswer: 725",
            "She earns $24/hour * 7 = $168.\nShe keeps 168-9=159.\n159 x 5 = 795\nAnswer: 795",
        ),
    ],
)
def test_a_result_that_follows_from_the_figures_is_not_doubted(context, question, right, wrong):
    assert answered(question, right, context).confidence > 0.8
    assert answered(question, wrong, context).confidence < 0.5


def test_few_invented_prices_pass_for_sums():
    draw, things = random.Random(0), ["rope", "map", "lamp", "flask", "stove", "tarp"]
    passed = 0
    for _ in range(60):
        *prices, invented = draw.sample(range(3, 90), len(things) + 1)
        context = [f"The {thing} costs €{price}." for thing, price in zip(things, prices)]  # noqa: B905
        passed += (
            answered("What is the price of the lamp?", f"€{invented}", context).confidence > 0.5
        )
    assert passed == 0


@pytest.mark.parametrize(
    ("key", "right", "wrong"),
    [
        ("total", 952.0, 925.0),
        ("total", 952, 152),  # which is the tax
        ("total", "€952.00", "€925.00"),
        ("total_cents", 95200, 92500),
        ("total", 952, None),
        ("tax", 152, 0),
        ("number", "KX-204", "KX-240"),
        ("date", "2032-05-09", "2032-06-19"),
        ("vendor", "Brandt Marine", "Hansen Marine"),
        ("status", "overdue", "paid"),
        ("currency", "EUR", "USD"),
    ],
)
def test_json_is_held_field_by_field(key, right, wrong):
    for value in (right, wrong):
        answer = answered("Extract it as JSON.", json.dumps({key: value, "net": 800}), INVOICE)
        own = answer.fields[key]["confidence"]
        assert own > 0.9 if value == right else own < 0.5
        assert (answer.fields["net"]["confidence"], answer.confidence) == (1, own)


def test_a_round_price_in_the_place_of_the_stated_one_is_never_a_sum():
    context = "A season pass costs $60. Seniors pay $35. A locker is $15."
    for price in {*range(5, 125, 5)} - {60}:
        reply = f"A season pass costs ${price}."
        assert answered("Tell me about the season pass.", reply, context).confidence < 0.5


def test_a_bare_figure_from_an_unrelated_sentence_is_doubted():
    context = "Entries close on 4 March 2033. Winners are named on 19 June 2033."
    assert answered("When do entries close?", "June 19, 2033.", context).confidence < 0.5
    assert answered("When do entries close?", "March 4, 2033.", context).confidence == 1


def test_the_words_beside_code_and_an_empty_result_are_read():
    reply = "The limit is 900 seconds.\n```python\nclient.limit = 900\n```"
    assert answered("Write code to set it.", reply, "The limit is 120 seconds.").confidence < 0.5
    chat = after_tool("Is anything booked?", {"bookings": []})
    assert answered(chat, "You have a booking for the sauna.").confidence < 0.5


def test_a_judgement_is_not_doubted_for_being_absent():
    reply = {"category": "billing", "urgent": True, "discount": 0, "notes": None}
    answer = answered("Classify it as JSON.", json.dumps(reply), INVOICE)
    assert answer.confidence == 1
    assert "neither states nor contradicts" in answer.notes[0]


def test_an_argument_comes_from_a_result_or_from_the_user():
    chat = after_tool("Refund it to card 5512.", {"booking": "B-77", "fare": 36, "fee": 4})
    for arguments, doubted in [
        ({"booking": "B-77", "amount": 36, "card": "5512"}, None),
        ({"booking": "B-77", "amount": 40, "reason": "customer request"}, None),
        ({"booking": "B-78", "amount": 36}, "booking"),
        ({"booking": "B-77", "amount": 360}, "amount"),
    ]:
        fields = answered(chat, call("refund", **arguments)).fields
        low = [path for path, field in fields.items() if field["confidence"] < 0.5]
        assert low == [f"refund[0].{doubted}"] * bool(doubted)


@pytest.mark.parametrize(
    ("words", "is_false"),
    [("Bicycles are allowed on the night crossing.", True), ("Let me book that for you.", False)],
)
def test_the_words_beside_a_checked_call_are_held_too(words, is_false):
    def bot(messages, temperature):
        return call("book", tickets=1)

    reply = call("book", tickets=1) | {"content": words}
    checked = prudent.check(bot, "Book a ticket.", reply, context=FERRY, meaning="lexical")
    assert (checked.confidence < 0.5, checked.text) == (is_false, words)
    assert checked.tool_calls[0]["function"]["name"] == "book"


def test_the_result_of_a_tool_is_context():
    chat = after_tool("How many seats are free?", {"free_seats": 3, "deck": "upper"})
    assert answered(chat, "There are 3 free seats.").confidence == 1
    wrong = answered(chat, "There are 9 free seats.")
    assert (wrong.confidence < 0.5, wrong.grounding.passage) == (True, "messages[2].free_seats")
    assert answered(chat, "There are 9 free seats.", grounding=False).confidence == 1


def test_what_the_system_prompt_states_needs_no_other_source():
    chat = after_tool("When do you open?", {"free_seats": 3})
    told = [{"role": "system", "content": "The kiosk opens at 6am."}, *chat]
    assert answered(told, "The kiosk opens at 6am.").confidence == 1
    assert answered(chat, "The kiosk opens at 6am.").confidence < 0.5


def test_a_context_that_cannot_be_read_gives_no_confidence():
    reply = "Fahrräder sind auf der Nachtfähre selbstverständlich immer erlaubt."
    answer = answered("Darf ich mein Fahrrad mitnehmen?", reply, FERRY)
    assert (answer.confidence, answer.text) == (None, reply)
    assert "differ in language" in answer.notes[0]


def test_a_context_may_have_five_million_characters():
    assert len(Belief("Q?", context=["x" * 120_000] * 10).context) > 1_200_000
    with pytest.raises(prudent.InputError, match="the limit is 5,000,000"):
        Belief("Q?", context=["x" * 600_000] * 10)


def test_one_contradicted_claim_makes_a_long_answer_doubtful():
    reply = " ".join(FERRY).replace("21 days", "60 days")
    belief = Belief("Tell me about the ferry.", [reply] * 3, context=FERRY, response=reply)
    settings = {"claims": True, "meaning": "lexical"}
    assert prudent.hedge(belief, **settings).confidence < 0.5
    assert prudent.hedge(belief, threshold=0.7, **settings).abstained
    dropped = prudent.hedge(belief, threshold=0.7, drop_below=0.3, **settings)
    assert (dropped.abstained, "60 days" in dropped.text) == (False, False)


ODD_FIGURES = ["0", "0%", "€0", "-5", "3 decades", "2 centuries", "a year", "per month", "0 hours"]
ODD_FIGURES += ["31 February 2031", "0000-01-01", "9999-12-31", "24:00", "1/0", "0°C", "-273.15°C"]
ODD_FIGURES += ["9" * 400, "1e308", "$1" + "0" * 30, "0.0000001 kg", "3-5", "v1.2.3", "007", "32°F"]
ODD_FIGURES += ["=", "*", "/", "(", ")", "-", "costs", "the ticket", "."]


def test_no_mixture_of_odd_figures_breaks_the_check():
    draw = random.Random(0)

    def text(count):
        return " ".join(draw.choices(ODD_FIGURES, k=count))

    for _ in range(400):
        value = draw.choice([text(1), text(2), 1e300, -0.5, 10**30, 10**400, 7])
        reply = draw.choice([text(1), text(7), json.dumps({"ticket": value})])
        confidence = answered(f"How much is {text(2)}?", reply, f"Ticket: {text(8)}").confidence
        assert confidence is None or 0 <= confidence <= 1
