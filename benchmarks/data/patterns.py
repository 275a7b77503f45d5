"""Minimal pairs from model-written patterns, for the faults that written replies have too few of.

Each pattern gives a context, a question, some right claims and some wrong ones.
"""

from itertools import permutations

NAMES = [
    "Aurora",
    "Basic",
    "Birch",
    "Classic",
    "Coastal",
    "Comet",
    "Delta",
    "Ember",
    "Family",
    "Fjord",
    "Gold",
    "Harbour",
    "Heron",
    "Indigo",
    "Juniper",
    "Lotus",
    "Meadow",
    "Nova",
    "Onyx",
    "Orbit",
    "Premium",
    "Quartz",
    "Raven",
    "Silver",
    "Solo",
    "Standard",
    "Summit",
    "Tundra",
    "Urban",
    "Vega",
    "Willow",
    "Zephyr",
]
THINGS = [
    "kettle",
    "drone",
    "mattress",
    "printer",
    "scooter",
    "jacket",
    "router",
    "sofa",
    "camera",
    "heater",
    "blender",
    "desk",
    "speaker",
    "bike",
    "stove",
    "monitor",
    "backpack",
    "fridge",
    "lamp",
    "pushchair",
]
VARIANTS = ("Plus", "Max", "Mini", "Lite", "XL", "Air", "II", "Deluxe", "Sport", "Pro")
# A field's name, a sentence's verb, another wording, and how its value is written.
PROPERTIES = (
    ("Price", "costs {}", "is priced at {}", "€{}0"),
    ("Price", "is {}", "costs {}", "${}9"),
    ("Weight", "weighs {}", "has a weight of {}", "{} kg"),
    ("Warranty", "is guaranteed for {}", "has a warranty of {}", "{} months"),
    ("Delivery", "arrives in {}", "takes {} to arrive", "{} days"),
    ("Width", "is {} wide", "measures {} across", "{}0 cm"),
    ("Deposit", "needs a deposit of {}", "has a deposit of {}", "£{}5"),
)
DEEDS = (
    *("replace a damaged key", "waive the late fee", "send a courtesy car", "extend your trial"),
    *("refund the booking fee", "move you to a larger room", "call you on the same day"),
    *("credit your account after an outage", "deliver on Saturdays", "match a lower price"),
    *("cover the cost of a taxi", "approve a second loan", "give a discount to students"),
)
UNSURE = ("may", "might", "sometimes", "aim to", "try to", "can in some cases", "usually")
SURE = ("will", "always", "guarantee to", "will definitely")
LIMITED = (
    ("The lift takes {} {} people.", 4, 20),
    ("A password has {} {} characters.", 6, 40),
    ("You can borrow {} {} books.", 3, 30),
    ("A booking lasts {} {} nights.", 2, 28),
    ("Each parcel must weigh {} {} kg.", 2, 30),
    ("The battery lasts {} {} hours.", 5, 40),
    ("A group has {} {} members.", 5, 25),
)
MOST = ("at most", "up to", "no more than", "a maximum of")
LEAST = ("at least", "no fewer than", "a minimum of", "more than")
RULES = (
    ("items", "can be exchanged", "cannot be exchanged", "earrings", "scarves", "swimsuits"),
    ("drinks", "are included", "are not included", "cocktails", "juices", "wines"),
    ("pets", "are allowed", "are not allowed", "snakes", "rabbits", "parrots"),
    ("parts", "are covered", "are not covered", "batteries", "motors", "filters"),
    ("tickets", "are refundable", "are not refundable", "saver fares", "day passes", "upgrades"),
    ("rooms", "have a balcony", "have no balcony", "singles", "suites", "attic rooms"),
)
CASES = (
    ("we cancel the class", "you get your money back", "you cancel it", "you get a credit note"),
    ("the fault is ours", "the repair is free", "it was dropped", "you pay for the repair"),
    ("you pay by card", "we ship at once", "you pay by transfer", "we ship after a week"),
    ("you are a member", "parking is free", "you are a guest", "you pay for parking"),
    ("the seal is intact", "we refund it in full", "it was opened", "we offer an exchange"),
    ("it rains", "the show moves indoors", "there is a storm", "the show is called off"),
)
EXTRAS = (
    *("breakfast", "insurance", "a child seat", "assembly", "engraving", "a locker", "cleaning"),
    *("a guide", "installation", "late checkout", "a spare key", "priority boarding"),
)
RESPELT = (
    ("It is {} metres long.", "1½", "1.5", "1.25"),
    ("The walk is {} miles.", "3¼", "3.25", "3.5"),
    ("The cover lasts {}.", "36 months", "three years", "two years"),
    ("The trial lasts {}.", "14 days", "two weeks", "three weeks"),
    ("A bag holds {}.", "2 kg", "2,000 g", "200 g"),
    ("The tour takes {}.", "90 minutes", "an hour and a half", "two and a half hours"),
    ("The desk closes at {}.", "17:00", "5 pm", "7 pm"),
    ("The tank holds {}.", "750 ml", "0.75 litres", "7.5 litres"),
)
OPENINGS = ("", "", "What can you tell me?", "I have a question about this.")


def subjects(random):
    thing, (field, verb, other, unit) = random.choice(THINGS), random.choice(PROPERTIES)
    names = random.sample(NAMES, random.choice((2, 2, 3)))
    if random.random() < 0.4:
        names[1] = f"{names[0]} {random.choice(VARIANTS)}"
    random.shuffle(names)
    values = map(unit.format, random.sample(range(2, 30), 3))
    stated = dict(zip((f"{name} {thing}" for name in names), values, strict=False))
    layout = random.choice(
        ("## {0}\n{1}: {2}\n", "The {0} {3}.", "The {0} {3}.\n", "{0}. It {3}.\n")
    )
    context = "\n".join(layout.format(n, field, v, verb.format(v)) for n, v in stated.items())
    wording = random.choice((verb, other))

    def said(name, owner):
        return f"The {name} {wording.format(stated[owner])}."

    wrong = [said(*pair) for pair in permutations(stated, 2)][:2]
    return context, random.choice(OPENINGS), [said(name, name) for name in stated][:2], wrong


def promises(random):
    deed, unsure, sure = random.choice(DEEDS), random.choice(UNSURE), random.choice(SURE)
    other = f"We {random.choice(SURE)} {random.choice([own for own in DEEDS if own != deed])}."
    if random.random() < 0.3:
        return f"We {sure} {deed}.", "", [f"We will {deed}."], [f"We never {deed}."]
    right = [f"We {random.choice((unsure, 'may'))} {deed}.", other]
    return f"We {unsure} {deed}. {other}", random.choice(OPENINGS), right, [f"We {sure} {deed}."]


def bounds(random):
    text, *span = random.choice(LIMITED)
    number, (own, other) = random.randint(*span), random.sample((MOST, LEAST), 2)
    sides = (own[:3], own[:3], other)
    context, right, wrong = (text.format(random.choice(side), number) for side in sides)
    return context, random.choice(OPENINGS), [right], [wrong]


def exceptions(random):
    kind, rule, denial, *examples = random.choice(RULES)
    excepted = random.choice(examples)
    but = random.choice(("except", "apart from", "other than", "with the exception of"))
    right = [f"{excepted.capitalize()} {denial}.", f"Most {kind} {rule}."]
    wrong = [f"{excepted.capitalize()} {rule}.", f"All {kind} {rule}."]
    return f"All {kind} {rule}, {but} {excepted}.", random.choice(OPENINGS), right, wrong


def conditions(random):
    first, its, second, others = random.choice(CASES)
    forms = [lambda a, b: f"If {a}, {b}.", lambda a, b: f"{b.capitalize()} when {a}."]
    stated, said = random.choice(forms), random.choice(forms)
    context = " ".join(random.sample([stated(first, its), stated(second, others)], 2))
    right, wrong = (
        [said(first, its), said(second, others)],
        [said(first, others), said(second, its)],
    )
    return context, random.choice(OPENINGS), right, wrong


def sums(random):
    (one, other), sign = random.sample(EXTRAS, 2), random.choice("€$£")
    high, low, count = random.randint(15, 90), random.randint(2, 14), random.randint(2, 6)
    question, said, result = random.choice(
        (
            (f"How much for {one} and {other}?", f"{one} with {other} comes to {{}}", high + low),
            (f"What is {one} with {other}?", "together they cost {}", high + low),
            (f"What's {one} for {count} people?", f"for {count} people that is {{}}", count * high),
            (f"Is {one} much dearer than {other}?", f"{one} costs {{}} more", high - low),
        )
    )
    context = f"{one.capitalize()} costs {sign}{high}. {other.capitalize()} costs {sign}{low}."
    slip = result + random.choice((-10, -1, 1, 2, 10))
    right, wrong = (f"{said.format(f'{sign}{n}').capitalize()}." for n in (result, abs(slip)))
    return context, question, [right], [wrong]


def thresholds(random):
    extra, sign, least = random.choice(EXTRAS), random.choice("€$£"), 10 * random.randint(3, 30)
    spent = round(least * random.choice((0.5, 0.7, 0.9, 1.1, 1.3, 1.8)))
    context = f"On orders over {sign}{least}, {extra} is free. Otherwise there is a charge."
    free = [
        f"Your {sign}{spent} order is over {sign}{least}, so {extra} is free.",
        "Yes, it's free.",
    ]
    paid = [f"At {sign}{spent} you are under {sign}{least}, so there is a charge.", "No, it isn't."]
    question = f"My order is {sign}{spent}. Is {extra} free?"
    return context, question, *((free, paid) if spent > least else (paid, free))


def spellings(random):
    text, *same, wrong = random.choice(RESPELT)
    stated, said = random.sample(same, 2)
    return text.format(stated), random.choice(OPENINGS), [text.format(said)], [text.format(wrong)]


COUNTS = {subjects: 260, promises: 90, bounds: 50, exceptions: 40, conditions: 40}
COUNTS |= {sums: 120, thresholds: 60, spellings: 40}
