"""Files as people save them give what the clean file gives, or one message with the cause."""

import csv
import gzip
import io
import json
import os
import threading

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prudent
from prudent import Belief, InputError, Sample
from prudent.formats import json_rows, opening
from tests.support.endpoint import choice, completion
from tests.support.files import write_jsonl

HEADER = ["id", "question", "answer", "topic"]
CELLS = [["q1", 'Größte Stadt, "heute"?', "Köln", "cities"], ["q2", "Two\nlines; one", "4", "=1"]]
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
CLEAN = [Belief(q, id=i, references=[a], extra={"topic": t}) for i, q, a, t in CELLS]


def table(rows=(HEADER, *CELLS), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return buffer.getvalue()


CSV = table()
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(prudent.read_beliefs(tmp_path / name, **options))

    return read_content


SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: f"\n{text}  \n\n".encode(),
}
LAID_OUT = {
    "a.csv": CSV,
    "a.TSV": table(delimiter="\t"),
    "semicolons.csv": table(delimiter=";"),
    "excel.txt": table(delimiter="\t"),
    "a.jsonl": JSONL,
    "no-extension": JSONL,
    "a.json": json.dumps(ROWS, indent=2, ensure_ascii=False) + "\n",
    "array.jsonl": json.dumps(ROWS, ensure_ascii=False),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}, ensure_ascii=False),
    "lines.json": JSONL,
}


@pytest.mark.parametrize("saving", SAVED_AS)
@pytest.mark.parametrize("name", LAID_OUT)
def test_any_layout_saved_any_way(read, name, saving):
    assert read(name, SAVED_AS[saving](LAID_OUT[name])) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "My questions\n\n" + CSV,
        "Source,export tool\nDate,today\n" + CSV,
        "sep=;\n" + table(delimiter=";"),
        table([["ID", " Question ", "ANSWER", "topic"], *CELLS]),
        table([HEADER, CELLS[0], [""] * 4, CELLS[1], [""] * 4]),
        table([[*row[::-1], ""] for row in (HEADER, *CELLS)], quoting=csv.QUOTE_ALL),
    ],
)
def test_untidy_tables(read, text):
    assert read("a.csv", text) == CLEAN


def workbook(rows, path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value == "=1"):
        cell.data_type = "s"
    book.save(path)
    return path


def test_a_workbook_with_a_notes_sheet_a_title_and_numbers(tmp_path):
    rows = [["Title"], [], [None, *HEADER], [None, *CELLS[0]], [], [None, *CELLS[1][:2], 4.0, "=1"]]
    path = workbook(rows, tmp_path / "a.xlsx")
    assert list(prudent.read_beliefs(path)) == CLEAN
    with pytest.raises(InputError, match=r"unknown sheet 'data'.*known: Sheet, Data"):
        list(prudent.read_beliefs(path, sheet="data"))


def test_a_formula_that_was_never_computed_is_not_read_as_blank(tmp_path):
    with pytest.raises(InputError, match="cell A2 is a formula"):
        list(prudent.read_beliefs(workbook([["question"], ["=B1&B2"]], tmp_path / "a.xlsx")))


def test_parquet(tmp_path):
    pools = [{"prompt": "q", "samples": [{"text": "x", "logprob": -1.0}], "answer": 7}]
    expected = [Belief("q", [Sample("x", logprob=-1)], id=1, references=["7"])]
    for rows, beliefs in ((ROWS, CLEAN), (pools, expected)):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
        assert list(prudent.read_beliefs(tmp_path / "a.parquet")) == beliefs


@pytest.mark.parametrize(
    "text",
    [
        'source,samples\nq,"[""x"", """", ""y""]"\nr,"[""z"", ""z"", ""z""]"\n',
        "source,samples\nq,\"['x', '', 'y']\"\nr,\"['z', 'z', 'z']\"\n",
        "source,Sample 10,sample_1,sample2\nq,y,x,\nr,z,z,z\n",
        "src,mt\nq,x\nq,\nq,y\nr,z\nr,z\nr,z\n",
        "id,prompt,sample\n1,q,x\n2,q,\n3,q,y\n4,r,z\n5,r,z\n6,r,z\n",
    ],
)
def test_samples_in_a_table(read, text):
    found = [(belief.prompt, belief.texts) for belief in read("a.csv", text)]
    assert found == [("q", ("x", "", "y")), ("r", ("z", "z", "z"))]


def test_one_sample_to_a_row_keeps_its_other_columns(read):
    [first, second] = read(
        "a.csv", "id;src;mt;logprob;system\na;q;x;-0,5;A\na;q;y;-2;B\nb;q;z;-1;A\n"
    )
    assert [sample.logprob for sample in first.samples] == [-0.5, -2]
    assert (first.extra, second.id) == ({"system": ["A", "B"]}, "b")


def test_a_tsv_without_quoting(read):
    [first, second] = read("a.tsv", 'id\tquestion\n1\t"Ah" he said?\n2\t"Unclosed\n')
    assert (first.prompt, second.prompt) == ('"Ah" he said?', '"Unclosed')


def test_usual_names_yield_to_ours_and_to_the_users(read):
    row = {"prompt": "p", "source": "wiki", "references": ["r"], "answer": "a", "Frage": "f"}
    [ours] = read("a.jsonl", json.dumps(row))
    assert (ours.prompt, ours.references) == ("p", ("r",))
    assert ours.extra == {"source": "wiki", "answer": "a", "Frage": "f"}
    [theirs] = read("a.jsonl", json.dumps(row), columns={"prompt": "frage", "response": "answer"})
    assert (theirs.prompt, theirs.response, theirs.extra["prompt_"]) == ("f", "a", "p")


def test_plain_blocks_keep_blank_lines_and_split_at_line_feeds_only(read, tmp_path):
    (tmp_path / "src").write_text("one\ntwo\n")
    beliefs = read("a.de", "a\rb\n\nc\u2028d\n\n", n=2, source=tmp_path / "src")
    assert [(b.prompt, b.texts) for b in beliefs] == [
        ("one", ("a\rb", "")),
        ("two", ("c\u2028d", "")),
    ]


def test_plain_prompts_keep_their_places(read):
    assert [b.prompt for b in read("a.txt", "question\r\rsource, he said \r\r")] == [
        "question",
        "",
        "source, he said",
    ]


def test_counts_that_do_not_match_give_both_numbers(read, tmp_path):
    (tmp_path / "src").write_text("1\n2\n3\n")
    with pytest.raises(InputError, match=r"a\.txt: .*12 lines are expected, and 11 were found"):
        read("a.txt", "x\n" * 11, n=4, source=tmp_path / "src")
    with pytest.raises(InputError, match=r"9 lines .1 at its end are blank.* blocks of 4"):
        read("a.txt", "x\n" * 8 + "\n", n=4)


def test_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(CSV.encode(),))
    writer.start()
    assert list(prudent.read_beliefs(tmp_path / "pipe")) == CLEAN
    writer.join()


@pytest.mark.parametrize(
    ("text", "page"),
    [
        ("Кто написал эту книгу и в каком году она вышла?", "cp1251"),
        ("这本书是谁写的，是哪一年出版的？", "gbk"),
        ("この本を書いたのは誰ですか。", "cp932"),
        ("Kdo napsal tuto knížku a ve kterém roce vyšla? Řekněte mi to.", "cp1250"),
        ("Siparişim ne zaman gelecek? Mağazanız açık mı?", "cp1254"),
        ("Ποιος έγραψε αυτό το βιβλίο;", "cp1253"),
        ("מי כתב את הספר הזה?", "cp1255"),
        ("من كتب هذا الكتاب؟", "cp1256"),
        ("Kas parašė šią knygą ir kuriais metais ji išėjo?", "cp1257"),
        ("ใครเป็นคนเขียนหนังสือเล่มนี้", "cp874"),
        ("이 책은 누가 썼습니까?", "cp949"),
        ("這本書是誰寫的，是哪一年出版的？", "big5"),
        ("Кто написал эту книгу и когда?", "koi8-r"),
        ("Wer schrieb über die Größe der Bäume?", "mac-roman"),
        ("What is ½ of 4?", "cp1252"),
    ],
)
def test_other_code_pages_are_read_with_a_note_and_can_be_named(read, text, page, caplog):
    content = f"question\n{text}\n".encode(page)
    assert read("a.csv", content)[0].prompt == text
    assert "is not UTF-8" in caplog.text
    assert read("a.csv", content, encoding="latin-1")[0].prompt == text.encode(page).decode(
        "latin-1"
    )


def test_text_that_is_not_ascii_only_past_the_first_megabyte(read):
    start = b'{"prompt": "%s"}\n' % (b"x" * 600_000) * 2
    assert read("a.jsonl", start + '{"prompt": "25°C"}'.encode())[2].prompt == "25°C"
    with pytest.raises(InputError, match="line 3: these bytes are not UTF-8"):
        read("a.jsonl", start + '{"prompt": "25°C"}'.encode("cp1252"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", JSONL + '{"prompt": "cut', "line 3: not valid JSON"),
        ("a.jsonl", '"text"', "line 1: a row must be an object"),
        ("a.jsonl", '{"text": "x"}', "its fields are text; name yours with --column"),
        ("a.jsonl", '{"samples": "cat"}', "samples must be a list"),
        ("a.jsonl", '{"samples": [["a"], ["b"]]}', r"samples\[0\] must be a string"),
        ("a.jsonl", '{"prompt": "q", "references": "cat"}', "references must be a list"),
        ("a.jsonl", '{"samples": [{"text": "a", "logprob": NaN}]}', "logprob must be a finite"),
        ("a.jsonl", '{"samples": [{"text": "a", "logprob": 0.7}]}', "logprob must be at most"),
        ("a.jsonl", '{"prompt": "q", "format_version": 2}', "upgrade Prudent"),
        ("a.jsonl", "\n\n", "holds no rows"),
        ("a.json", '[{"prompt": "a"},\n{"prompt": "b"}', "line 2: the file ends inside"),
        ("a.json", '[{"prompt": "a"}\n{"prompt": "b"}]', "line 2: .*comma is missing"),
        ("a.jsonl.gz", gzip.compress(JSONL.encode(), mtime=0)[:-9], "cut short"),
        (
            "a.csv",
            "question,answer\nWho, then?,x\n",
            "line 2: the row has 3 cells and the header has 2",
        ),
        ("a.csv", 'question,answer\n"Who?,x\nWhy?,y\n', "line 2: the row's quotation marks"),
        ("a.csv", "Frage,Antwort\nWer?,x\n", "the first row is Frage, Antwort"),
        ("a.csv", "question,question\na,b\n", "two columns are named"),
        ("a.csv", "question\n", "holds no rows"),
        ("a.csv", "prompt,samples\nq,\"['a' ... 'b']\"\n", "should hold a list"),
        ("a.csv", "prompt,sample\nq,a\nr,b\nq,c\n", "line 4: .*sort the rows"),
        ("a.xlsx", b"PK\x03\x04 nonsense", "not a readable xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as xlsx"),
        ("a.parquet", b"nonsense", "not a readable Parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_message_names_file_and_cause(read, name, content, cause):
    with pytest.raises(InputError, match=rf"{name}.*{cause}"):
        read(name, content)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"prompt": "q", "x": ' + "[" * 70 + "]" * 70 + "}", "more than 64 levels"),
        ('{"prompt": "q", "x": ' + "[" * 50_000 + "}", "64"),
        ('{"prompt": "' + "x" * 1_000_001 + '"}', "the limit is 1,000,000"),
        ('{"samples": [' + '"",' * 100_000 + '""]}', "at most 100,000 samples"),
        ('{"prompt": "q", "x": [' + "[]," * 1_000_000 + "[]]}", "1,000,000 lists and objects"),
        ('{"prompt": "' + "x" * 5_000_000, "limit of 4,000,000 characters"),
    ],
    ids=["nested", "very nested", "text", "pool", "containers", "line"],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_limits(read, name, row, cause, monkeypatch):
    for module in (opening, json_rows):
        monkeypatch.setattr(module, "MAX_LINE", 4_000_000)
    with pytest.raises(InputError, match=cause):
        read(name, row)


@given(
    rows=st.lists(
        st.fixed_dictionaries({"prompt": st.text(), "x": st.none() | st.floats(0, 1)}), min_size=1
    )
)
def test_an_array_read_in_small_pieces(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "pieces.json"
    path.write_text(json.dumps(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_PIECE", 3)
        assert [{"prompt": b.prompt, **b.extra} for b in prudent.read_beliefs(path)] == rows


def batch_result(name, *texts):
    body = completion(*map(choice, texts)).body
    return {
        "id": "b",
        "custom_id": name,
        "response": {"status_code": 200, "body": body},
        "error": None,
    }


def test_batch_output_is_joined_to_its_requests(cli):
    expired = {"custom_id": "b", "response": None, "error": {"message": "expired"}}
    write_jsonl(
        "out.jsonl", [batch_result("c", "z", "z"), expired, batch_result("a", "x", "y", "y")]
    )
    requests = [
        {"custom_id": name, "body": {"messages": [{"role": "user", "content": name}]}}
        for name in "abcd"
    ]
    write_jsonl("in.jsonl", requests)
    alone = cli("decide", "out.jsonl")
    assert [(row["id"], row.get("text")) for row in alone.rows] == [
        ("c", "z"),
        ("b", None),
        ("a", "y"),
    ]
    joined = cli("decide", "out.jsonl", "--source", "in.jsonl")
    assert (joined.status, [row["id"] for row in joined.rows]) == (1, list("abcd"))
    assert "expired" in joined.rows[1]["error"]
    assert "no result" in joined.rows[3]["error"]
    assert next(prudent.read_beliefs("out.jsonl", source="in.jsonl")).question == "a"
    write_jsonl("in.jsonl", requests[:2])
    assert (
        "1 of its 3 results match none of the 2 requests"
        in cli("decide", "out.jsonl", "-s", "in.jsonl").error
    )
