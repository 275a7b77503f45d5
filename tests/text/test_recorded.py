"""What the text layer reads today, so that a change in a library cannot pass unnoticed.

If this fails, texts read differently and certificates must lapse. Raise `text.VERSION`, and
record again with `python -m tests.text.test_recorded`.
"""

import json
from pathlib import Path

import prudent
from prudent.policy.certificate import READING, READING_VERSION
from prudent.text import VERSION, analyse
from prudent.text.words import rarity, stem, word_pattern
from tests.support.talks import TALKS

RECORD = Path(__file__).with_name("recorded.json")
TEXTS = [
    *(" ".join(talk) for talk in TALKS.values()),
    "Gen. Lee met Prof. Ray at St. Mary's in Jan. 1860, etc. Nobody saw Acme Corp. Holdings.",
    "Sie wohnt in der Goethestr. Nummer fünf bzw. Nr. 6. Das ist ggf. Ihr Haus, nicht meins.",
    "El Sr. García no vive en la Av. Mayor, núm. Tres. La Dra. Ruiz tampoco.",
    "Проф. Иванов не живёт на ул. Ленина. См. Примечания к главе.",
    "Peruu pealinn ei asu mägedes, vaid ookeani rannikul.",
    "Title\n===\n\n- An item\nwrapped. More\n  1. Nested\n\n> Quoted",
    "a | b\n-|-\nc | d\n\n~~~\ncode",
]


def reading(string):
    text = analyse(string)
    words, language = word_pattern().findall(string.lower()), text.language or "en"
    return {
        "language": text.language,
        "blocks": " ".join(block.kind for block in text.blocks.walk()),
        "sentences": " | ".join(text[span] for span in text.sentences),
        "stems": " ".join(stem(word, language) for word in words),
        "rarity": round(sum(rarity(word, language) for word in words), 2),
        "negations": " ".join(text[span] for span in text.negations),
    }


def readings():
    return {"version": VERSION, "texts": [*map(reading, TEXTS)]}


def test_texts_read_as_they_were_recorded():
    assert readings() == json.loads(RECORD.read_text("utf-8"))


def test_only_what_reads_text_depends_on_its_version():
    def depends(**settings):
        policy = prudent.Policy(meaning="lexical").replace(**{"extract": None} | settings)
        found = prudent.Pipeline(policy).depends_on("answer")
        return found.get(READING) == READING_VERSION

    assert not any([depends(), depends(extract="regex:a"), depends(drop=("empty",))])
    assert all([depends(meaning="overlap"), depends(extract="auto"), depends(extract="refusals")])
    assert all([depends(claims=True), depends(drop=("checks",))])


if __name__ == "__main__":
    RECORD.write_text(json.dumps(readings(), ensure_ascii=False, indent=1) + "\n", "utf-8")
