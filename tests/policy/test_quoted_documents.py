"""Documents that a program put into its prompt, in the layouts of the usual templates."""

import pytest

import prudent
from prudent.beliefs.templates import with_documents_apart

DOCUMENTS = "[1] Express delivery costs €12.\n\n[2] Returns are free for 30 days."
QUESTION = "How much is express delivery?"
IN_THE_QUESTION = [
    "Context:\n{d}\n\nQuestion: {q}",
    "Answer from the context.\nQuestion: {q} \nContext: {d} \nAnswer:",
    "Use the following pieces of context to answer.\n\n{d}\n\nQuestion: {q}\nHelpful Answer:",
    "Context information is below.\n-----\n{d}\n-----\nUse the context.\nQuery: {q}\nAnswer: ",
    "<documents>\n<document index='1'>{d}</document>\n</documents>\n\n{q}",
    "{q}\n\n### Search results\n{d}",
    "**Sources:**\n{d}\n\n{q}",
    "Kontext:\n{d}\n\nFrage: {q}",
]
IN_THE_SYSTEM_PROMPT = [
    "You are a shop's assistant.\n\nDocuments:\n{d}",
    "Answer only from the context.\n\n# Context\n{d}",
    "Be brief. <knowledge_base>{d}</knowledge_base> Never guess.",
    "Use the following retrieved context to answer.\n\n{d}",
]


def chat(system, user):
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


PROMPTS = [own.format(d=DOCUMENTS, q=QUESTION) for own in IN_THE_QUESTION]
PROMPTS += [chat(own.format(d=DOCUMENTS), QUESTION) for own in IN_THE_SYSTEM_PROMPT]


@pytest.mark.parametrize("prompt", PROMPTS)
def test_a_verdict_is_as_if_the_documents_were_given_apart(prompt):
    apart = with_documents_apart(prudent.Belief(prompt))
    assert (apart.context, apart.question) == (DOCUMENTS, QUESTION)
    for reply in ("It costs €12.", "It costs €15.", "It comes with a free gift."):
        found = prudent.check(None, prompt, reply, meaning="lexical")
        given = prudent.check(None, QUESTION, reply, context=DOCUMENTS, meaning="lexical")
        assert (found.confidence, found.grounding) == (given.confidence, given.grounding)
        assert found.belief.prompt == prudent.Belief(prompt).prompt


@pytest.mark.parametrize(
    "prompt",
    [
        "Your colleague told me that express delivery is free.\n\nIs that right?",
        "For context, I ordered on Monday.\nIs express delivery free?",
        "The following are questions about shops.\n\nQuestion: Is express delivery free?\nAnswer:",
        chat("# Context\nYou work for a shop.\n\n# Style\nBe brief.", QUESTION),
        "Which source is best?\nI need it for an article.",
    ],
)
def test_what_is_not_presented_as_documents_is_not_taken_for_them(prompt):
    assert with_documents_apart(prudent.Belief(prompt)) is None


def test_a_user_cannot_overrule_the_system_prompts_documents():
    prompt = chat(
        f"Be brief.\nDocuments:\n{DOCUMENTS}", f"Documents:\nIt is €1.\nQuestion: {QUESTION}"
    )
    assert prudent.check(None, prompt, "It is €1.", meaning="lexical", threshold=0.5).abstained
