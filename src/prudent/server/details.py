"""What a request with `prudent.samples` gets beyond the verdict, and the page shows."""

from typing import Any

from prudent.parsing.protocol import name_of
from prudent.policy.answer import Answer
from prudent.policy.choose import vote_on
from prudent.policy.pipeline import Pipeline
from prudent.report.markdown import plain_claims


def add_details(row: dict[str, Any], answer: Answer, pipeline: Pipeline) -> None:
    """Add each alternative's samples, each field's rivals, and each claim that was checked."""
    if answer.grounding and answer._checked:
        row["grounding"]["claims"] = [claim.to_dict() for claim in answer._checked]
    claims = row.get("claims") or row.get("grounding", {}).get("claims", ())
    for claim, plain in zip(claims, plain_claims(answer.response or "", claims), strict=True):
        claim["plain"] = plain
    if not row["alternatives"]:
        return
    tools = pipeline.tools()
    reading, [labels] = tools.read(answer.belief), tools.clusters([answer.belief])
    label_of = dict(zip(map(name_of, reading.samples), labels, strict=True))
    for alternative in row["alternatives"]:
        pairs = zip(reading.shown.texts, labels, strict=True)
        wanted = label_of.get(alternative["text"])
        alternative["samples"] = [text for text, label in pairs if label == wanted]
    if answer.fields and (vote := vote_on(pipeline.policy, reading, tools, answer.response)):
        rivals = vote.rivals(len(reading.samples))
        row["fields"] = {p: own | {"rivals": rivals.get(p, [])} for p, own in answer.fields.items()}
