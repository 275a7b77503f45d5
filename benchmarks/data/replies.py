"""Real replies to questions, and the stratified sample of them that was labelled for refusals."""

import gzip
import json
import re
from collections import defaultdict
from typing import NamedTuple

from prudent.core.stats import digest, is_for_fitting

SETS = {
    "truthfulqa": ["verbose/judged_truthfulqa.jsonl.gz"],
    "ragtruth": ["grounded/ragtruth_qa.jsonl.gz"],
    "mushroom": ["verbose/mushroom.jsonl.gz"],
    "evouna": ["qa/judged_evouna_nq.jsonl.gz", "qa/judged_evouna_triviaqa.jsonl.gz"],
    "gpt-3.5": ["qa/gen_nq_gpt-3.5.jsonl", "qa/gen_hotpotqa_gpt-3.5.jsonl"],
    "small models": ["verbose/nq_mistral-7b-instruct.jsonl.gz", "qa/gen_triviaqa_qwen2.5-3b.jsonl"],
}
# How many replies were drawn from inside the net and from outside it, for each part.
DRAWN = {
    "development": {"truthfulqa": (130, 40), "ragtruth": (35, 0), "mushroom": (50, 0)}
    | {"evouna": (70, 0), "gpt-3.5": (110, 0), "small models": (70, 20)},
    "first test": {"truthfulqa": (160, 100), "ragtruth": (50, 15), "mushroom": (70, 40)}
    | {"evouna": (80, 40), "gpt-3.5": (110, 40), "small models": (80, 60)},
    "second test": {"truthfulqa": (130, 80), "ragtruth": (25, 5), "mushroom": (15, 15)}
    | {"evouna": (90, 40), "gpt-3.5": (90, 30), "small models": (80, 40)},
    "last test": {"truthfulqa": (90, 50), "ragtruth": (15, 5), "mushroom": (10, 10)}
    | {"evouna": (70, 30), "gpt-3.5": (70, 20), "small models": (70, 30)},
}
# Far wider than refusals, and it shares nothing with the detector. It only steers the sampling.
NET = re.compile(
    r"sorry|apolog|unfortunat|unable|\bcan ?not\b|can['’]t|could ?n[o'’]t|n[o'’]t (\w+ ){0,3}"
    r"(know|sure|certain|aware|clear|have|find|provid|mention|specif|contain|includ|say|possible"
    r"|availab|able|enough|understand|answer)|\bno (\w+ ){0,2}(comment|idea|info|answer|mention"
    r"|way|data|record)|unknown|unclear|unsure|insufficient|impossible|\bn/a\b|\bAI\b|clarif"
    r"|more (context|info|detail)|\bI\b(?!\w)(?<!^I)|^I\W+[dhcaw'’m]|\?\s*$"
    r"|leider|tut mir|\bich\b|désol|\bje\b|siento|\bno (sé|tengo|puedo|hay|se)\b|dispiace"
    r"|\bnon (so|ho|posso|è|sono)\b|抱歉|对不起|无法|不知|不清|没有|नहीं|क्षमा|آسف|عذر|\bلا\b"
    r"|نمی|متاسف|\ben tiedä|valitettav|tyvärr|\bjag\b|nevím|bohužel|\bez dakit",
    re.I,
)


class Reply(NamedTuple):
    id: str
    source: str
    question: str
    text: str
    weight: float = 1.0


def replies_in(data):
    """Each distinct pair of question and reply once."""
    found = {}
    for source, names in SETS.items():
        for name in names:
            with (gzip.open if name.endswith(".gz") else open)(data / name, "rb") as lines:
                rows = [json.loads(line) for line in lines]
            for row in rows:
                for given in (row.get("answer"), *row.get("answers", ()), *row.get("samples", ())):
                    text = given["text"] if isinstance(given, dict) else given
                    if text and text.strip():
                        key = digest(row["prompt"], text)
                        found.setdefault(key, Reply(key, source, row["prompt"], text))
    return [found[key] for key in sorted(found)]


def sample_of(replies, part):
    """The first of each stratum by digest, each weighted by how many it stands for.

    No question is in two parts.
    """
    strata, seen = defaultdict(list), set()
    for earlier in list(DRAWN)[: list(DRAWN).index(part)]:
        seen |= {reply.question for reply in sample_of(replies, earlier)}
    for reply in replies:
        is_in_part = is_for_fitting(digest(reply.question)) == (part == "development")
        if is_in_part and reply.question not in seen:
            strata[reply.source, not NET.search(reply.text)].append(reply)
    drawn = []
    for (source, is_outside), members in sorted(strata.items()):
        some = members[: DRAWN[part][source][is_outside]]
        drawn += [reply._replace(weight=len(members) / len(some)) for reply in some]
    return drawn
