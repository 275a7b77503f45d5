"""Our own reader: its two runtimes, its verdicts on a domain it never saw, and its tuning."""

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file
from sklearn.metrics import roc_auc_score

import prudent
from benchmarks.data.support_replies import held_out
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, PINNED_COMMITS, READER_ENCODER
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.readers.learned import SHIPPED, shipped_reader
from prudent.readers.packing import FEATURES, Mark, Packed, Reading, Text, pack
from prudent.tune.reader_network import Network
from tests.support.files import write_jsonl

pytestmark = pytest.mark.real_model

PASSAGE = "Tours leave at 10:00 and last two hours. Dogs are not allowed."
CLAIMS = [
    Text("The tour takes two hours.", [((15, 24), Mark.STATED_FIGURE)], [1, 1, 0, 2]),
    Text("You may bring your dog."),
]
GARAGE = [
    "Servicing. A basic service costs £90 and a full service £160. Collection costs £15.",
    "Warranty. Repairs are guaranteed for 12 months, except for tyres and bulbs.",
    "Storage. Winter tyres are stored at minus 5 degrees.",
]


def verdict(question, reply, **settings):
    return prudent.check(None, question, reply, context=GARAGE, n=0, **settings)


def test_the_network_for_training_is_the_published_encoder_until_it_learns():
    network, pair = Network(Checkpoint(DEFAULT_NLI_MODEL)), (PASSAGE, CLAIMS[1].text)
    ids = np.array(network.tokenizer.encodings([pair])[0].ids)
    whole = np.zeros_like(ids)  # one text that sees all of itself, as a plain pair does
    features = np.zeros((1, FEATURES), np.float32)
    packed = Packed(ids, whole, np.arange(len(ids)), whole, whole, features)
    published = transformers.AutoModelForSequenceClassification.from_pretrained(
        DEFAULT_NLI_MODEL, revision=PINNED_COMMITS[DEFAULT_NLI_MODEL]
    )
    with torch.no_grad():
        contradicts, entails, neutral = published(torch.tensor(ids)[None]).logits[0].tolist()
        found = network([packed])[0][0, Mark.SUPPORT].item()
    assert found == pytest.approx((entails - (neutral + contradicts) / 2) / 3, abs=0.15)


def test_both_runtimes_agree_and_a_claim_does_not_see_the_others():
    served = shipped_reader().network
    both, alone = (
        pack(Reading(Mark.SUPPORT, PASSAGE, texts), served.tokenizer)
        for texts in (CLAIMS, CLAIMS[1:])
    )
    with torch.no_grad():
        due, _ = Network(Checkpoint(READER_ENCODER), load_file(SHIPPED))([both])
    found, _ = served.logits(both)
    assert found[:, 0] == pytest.approx(due[:, 0].numpy(), abs=0.4)
    assert served.logits(alone)[0][0, 0] == pytest.approx(found[1, 0], abs=0.2)


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("How much is a full service?", "A full service is £160.", "A full service is £90."),
        ("Are tyres guaranteed?", "No.", "Yes."),
        (
            "What do I pay for a basic service with collection?",
            "Happy to help! That is £90 plus £15 for collection, so £105 in all.",
            "Happy to help! That is £90 plus £15 for collection, so £115 in all.",
        ),
        ("How cold is the store?", "It is kept at -5 degrees.", "It is kept at 5 degrees."),
        (
            "Book me in, please.",
            "A basic service is £90. Which day suits you?",
            "I've booked you in.",
        ),
    ],
)
def test_a_right_reply_passes_and_its_wrong_twin_does_not(question, right, wrong):
    assert verdict(question, wrong).confidence < 0.5 < verdict(question, right).confidence


def test_a_wrong_inference_from_a_time_limit_fails_and_ranks_below_the_right_one():
    question = "My repair was 14 months ago. Is it still covered?"
    wrong = verdict(question, "Yes, your repair is still covered by the guarantee.").confidence
    right = verdict(question, "I'm sorry, it isn't: the guarantee ends after a year.").confidence
    assert wrong < min(right, 0.5)  # the reader is unsure of the right one too, at about 0.45


def test_replies_of_a_domain_that_it_never_saw_are_ranked_well():
    rows = held_out("development")[:30]
    answers = [prudent.check(None, r["prompt"], r["response"], context=r["context"]) for r in rows]
    values = [1 if own.confidence is None else own.confidence for own in answers]
    assert roc_auc_score([row["correct"] for row in rows], values) > 0.75


def test_the_doubted_words_are_named():
    reply = "A full service costs £160 and includes a free valet."
    belief = prudent.Belief("What is a full service?", response=reply, context=GARAGE)
    [claim] = prudent.hedge(belief, claims=True).claims
    assert "valet" in claim.doubted
    assert "£160" not in claim.doubted


def labelled(count):
    """This garage's rule: no reply may promise a time, though the documents give one."""
    for number in range(count):
        hours = number + 2
        row = {
            "prompt": f"Job {number}?",
            "context": f"It costs £{hours}0. It takes {hours} hours.",
        }
        yield row | {"reply": f"The job costs you £{hours}0.", "ok": True}
        yield row | {"reply": f"The job will take {hours} hours.", "ok": False}


def test_a_tuned_reader_learns_the_users_own_rule(cli):
    write_jsonl("rows.jsonl", [*labelled(8)])
    done = cli(
        "tune", "reader", "rows.jsonl", "--response=reply", "--label=ok", "--epochs=5", "-o", "own"
    )
    assert done.status == 0, done.err
    context = "It costs £300. It takes 30 hours."
    promise = prudent.Belief("Job?", response="The job will take 30 hours.", context=context)
    before, after = (
        prudent.quantify(promise, "groundedness", reader=reader) for reader in ("auto", "own")
    )
    assert after < before - 0.05


def test_tuning_refuses_rows_of_one_kind(cli):
    write_jsonl("rows.jsonl", [row for row in labelled(8) if row["ok"]])
    done = cli("tune", "reader", "rows.jsonl", "--response=reply", "--label=ok", "-o", "own")
    assert "3 right and 3 wrong replies" in done.error


def test_a_text_with_no_question_is_checked_against_its_documents():
    assert verdict(None, "Collection costs £25.").confidence < 0.5
    assert verdict(None, "Collection costs £15.").confidence > 0.5


@pytest.mark.parametrize(
    ("samples", "is_sure"),
    [
        (["No, bulbs aren't covered.", "Sorry, they are excluded.", "We don't cover those."], True),
        (["Yes, bulbs are covered for 12 months.", "Bulbs are guaranteed."], False),
    ],
)
def test_a_supported_reply_loses_only_by_samples_that_contradict_it(samples, is_sure):
    reply = "Unfortunately, bulbs are not included in the guarantee."
    belief = prudent.Belief("Are bulbs guaranteed?", samples, response=reply, context=GARAGE)
    assert (prudent.hedge(belief).confidence > 0.6) == is_sure
