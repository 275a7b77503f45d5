import re
from pathlib import Path

import pytest
import sacrebleu

import prudent
from prudent import Belief
from tests.support.files import sentences, write_jsonl

ELMO = ["Elmo did it.", "Elmo did it.", "It was Elmo.", "Oscar did it."]


def lines(name, texts):
    Path(name).write_text("".join(f"{text}\n" for text in texts))
    return name


def figure(result, name):
    return float(re.search(rf"{name}[^\d\n-]* (-?[\d.]+) ", result.err)[1])


def test_nbest_and_the_matrix(cli):
    flags = ["decide", lines("in.txt", ELMO), "-n", 4, "--nbest", 4]
    [row] = cli(*flags, "--matrix").rows
    assert [(found["index"], round(found["score"])) for found in row["nbest"]] == [
        (0, 54),
        (3, 31),
        (2, 17),
    ]
    assert row["matrix"][2][3] == pytest.approx(sacrebleu.sentence_chrf(ELMO[2], ELMO[3:]).score)
    assert cli(*flags, "--format", "lines").out.split("\n") == [ELMO[0], ELMO[3], ELMO[2], "", ""]


def test_block_files_with_pseudo_references_and_logprobs(cli):
    lines("hyps.txt", [ELMO[0], ELMO[2], "a", "b"])
    flags = ["decide", "hyps.txt", "-n", 2, "--samples", lines("refs.txt", [*ELMO, *"bbab"])]
    assert [row["text"] for row in cli(*flags).rows] == [ELMO[0], "b"]
    weighed = [*flags, "--weights", "model", "--logprobs"]
    logprobs = [-2.302585, -2.302585, -1.203973, -2.302585, -5, -5, "-0,1", -5]
    first, second = cli(*weighed, lines("lp.txt", logprobs)).rows
    assert (first["score"], second["text"]) == (pytest.approx(65.655203, abs=1e-4), "a")
    assert "7 lines, and there are 8 samples" in cli(*weighed, lines("lp.txt", logprobs[1:])).error
    assert "lp.txt, line 1: '0.5' is not" in cli(*weighed, lines("lp.txt", [0.5] * 8)).error
    assert "pseudo-references go in --samples" in cli(*flags[:4], "-r", "refs.txt").error
    assert "3 lines do not divide among 2" in cli(*flags[:5], lines("refs.txt", "abc")).error


def test_merging_pools(cli):
    write_jsonl("a.jsonl", [{"prompt": "q", "samples": [*ELMO[2:], "unused"], "by": list("aaa")}])
    write_jsonl("b.jsonl", [{"prompt": "q", "samples": ELMO[:2], "by": list("bb")}])
    [row] = cli("decide", "a.jsonl", "--merge", "b.jsonl", "-n", 2).rows
    assert (row["index"], row["score"], row["extra"]) == (
        2,
        pytest.approx(53.87705),
        {"by": list("aabb")},
    )
    write_jsonl("b.jsonl", [{"prompt": "other", "samples": ["x"]}])
    assert (
        "b.jsonl, line 1: the prompt is 'other'"
        in cli("decide", "a.jsonl", "--merge", "b.jsonl").error
    )
    one, two = lines("one.txt", "x"), lines("two.txt", "xyz")
    assert (
        "one.txt has 1 rows and two.txt has 3" in cli("decide", one, "--merge", two, "-n", 1).error
    )


@pytest.fixture
def corpus(cli):
    texts = sentences(120)
    rows = [
        {"samples": texts[i : i + 4], "references": texts[i + 3 : i + 5]} for i in range(0, 115, 5)
    ]
    write_jsonl("in.jsonl", rows)
    return rows


def test_the_summary_is_sacrebleus_corpus_chrf(cli, corpus):
    result = cli("decide", "in.jsonl", "--summary")
    references = [[row["references"][k] for row in corpus] for k in (0, 1)]
    due = sacrebleu.corpus_chrf([row["text"] for row in result.rows], references).score
    assert figure(result, "Picks, corpus chrf") == pytest.approx(due, abs=0.006)
    assert figure(result, "Oracle, corpus chrf") == 100
    assert "flatters" in result.err
    exact = cli("decide", "in.jsonl", "--score-with", "exact")
    assert figure(exact, "Mean sample, mean exact") == pytest.approx(0.25, abs=0.03)


def test_a_resumed_summary_covers_the_rows_done_before(cli, corpus):
    flags = ["decide", "in.jsonl", "--summary", "-o", "out.csv"]
    whole = cli(*flags)
    written = Path("out.csv").read_bytes()
    Path("out.csv").write_bytes(written[: len(written) // 2])
    resumed = cli(*flags)
    assert "from an earlier run" in resumed.err
    assert re.findall("Picks.*", resumed.err) == re.findall("Picks.*", whole.err)


def test_the_report_draws_clusters_and_users_text_stays_text(cli):
    samples = ["<b>one</b> cat", "<b>one</b> cats", "zzz yyy", "zzz yyyy"]
    write_jsonl(
        "in.jsonl",
        [
            {"prompt": "<script>", "samples": samples, "k": [0, 0, 1, 1]},
            {"samples": [""], "k": [0]},
        ],
    )
    result = cli("decide", "in.jsonl", "--report", "r.html", "--gold-structure", "k")
    page = Path("r.html").read_text()
    assert figure(result, "Cluster optimality") == 1
    assert (page.count('class="cell"'), page.count('<rect class="mark"')) == (17, 2)
    assert not re.search(r"<script|<b>one|https?:|\bnan\b", page)


def test_a_rules_settings_survive_a_policy_file_and_bind_its_certificate(tmp_path):
    from tests.support.questions import questions

    how = {"meaning": "lexical", "rule": "n-by-s", "subset": 5, "drop": ["empty"]}
    prudent.calibrate(questions(200), risk=0.4, **how).save(tmp_path / "p.json")
    policy, belief = prudent.Policy.load(tmp_path / "p.json"), Belief("q", ["gold"] * 10)
    assert prudent.answer(belief, policy=policy).certified
    assert not prudent.answer(belief, policy=policy, subset=6).certified


PARCELS = [
    "Das Paket kommt morgen an.",
    "Das Paket kommt morgen.",
    "Die Paketsendung kommt morgen an.",
    "Morgen kommt das Paket an.",
]


def test_translations_are_chosen_by_the_mean_of_chrf_and_bleu(cli):
    def mean(text):
        scorers = sacrebleu.sentence_chrf, sacrebleu.sentence_bleu
        others = [other for other in PARCELS if other != text]
        return sum(score(text, [other]).score for score in scorers for other in others) / 600

    belief = Belief("The parcel arrives tomorrow.", PARCELS)
    assert prudent.decide(belief, lp="en-de").scores == pytest.approx([*map(mean, PARCELS)])
    write_jsonl(Path("in.jsonl"), [{"prompt": belief.prompt, "samples": PARCELS}])
    [row] = cli("decide", "in.jsonl", "--lp", "en_US-de_DE").rows
    assert row["score"] == pytest.approx(max(map(mean, PARCELS)))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lp": "en-de", "utility": "chrf"},
        {"lp": "en-de", "rule": "aggregate"},
        {"lp": "en-zh"},
        {"lp": "en_US-ja_JP"},
    ],
)
def test_chrf_stays_where_it_was_asked_for_or_bleu_finds_no_words(settings):
    signature = prudent.decide(
        Belief("The parcel arrives tomorrow.", PARCELS), **settings
    ).signature
    assert "chrf" in signature
    assert "bleu" not in signature


def test_a_copy_of_a_chinese_source_brings_no_advice_on_tokenizers(cli):
    samples = ["包裹明天到达。", "The parcel arrives tomorrow.", "The parcel will arrive tomorrow."]
    write_jsonl(Path("in.jsonl"), [{"prompt": samples[0], "samples": samples}])
    result = cli("decide", "in.jsonl", "--lp", "zh-en")
    assert result.rows[0]["index"] != 0
    assert "tokenizer" not in result.err
