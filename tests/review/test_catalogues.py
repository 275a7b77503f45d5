"""gettext's own rules, held against the real msgfmt, and entries that are no translations."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import prudent
from prudent.formats.localisation.format_strings import _SYNTAXES

needs_msgfmt = pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")

PLURALS = {
    "de": "nplurals=2; plural=n!=1;",
    "ru": "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;",
    "ja": "nplurals=1; plural=0;",
}
PRINTF = "%s %d %i %u %lu %ld %f %.2f %lf %x %c %5d %-3s %% %1$s %2$s %1$d %2$d %*d %.*s %.0s"
BRACES = "{0} {1} {a} {b} {} {a.b} {a:>3} {0:d} {{ }} {0,number} {1,date} ' {0,choice,0#a|1#{1}}"
NUMBERED = "%1 %2 %3 %L1 %10 %n %Ln %% <b> </b> <i>x</i> &"
PIECES = {
    **dict.fromkeys(("c", "objc"), f"{PRINTF} %m %zu %lld %Lf %ls %p %@ %<PRIu64> %<PRId32>"),
    "python": f"{PRINTF} %r" + " %(a)s %(b)s %(a)d %(b)r %(a).2f %(a).0s" * 3,
    "ruby": PRINTF + " %{a} %{b} %<a>s %<b>d" * 3,
    "sh": "$a $b ${a} ${b} $ab $1 ${a:-b}",
    **dict.fromkeys(("python-brace", "perl-brace", "java", "csharp"), BRACES),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit", "smalltalk", "ycp"), NUMBERED),
}
# In the others we also refuse some strings that msgfmt lets pass, such as a lone } in Python.
EXACT = ("python", "javascript", "php", "qt", "qt-plural", "kde", "sh")


def catalogue(language, *entries):
    header = f"Content-Type: text/plain; charset=UTF-8\\nLanguage: {language}\\n"
    plurals = f"Plural-Forms: {PLURALS[language]}\\n" if language in PLURALS else ""
    return "\n\n".join([f'msgid ""\nmsgstr "{header}{plurals}"', *entries]) + "\n"


def changed(pieces, choices, drawing):
    pieces, place = list(pieces), drawing.randint(0, len(pieces))
    match drawing.randrange(8):
        case 0:
            del pieces[place - 1 : place]
        case 1:
            pieces.insert(place, drawing.choice([*choices, "%", "{", "}", "$"]))
        case 2:
            drawing.shuffle(pieces)
        case 3:
            pieces[place - 1 : place] = [drawing.choice(choices)]
        case 4 if pieces:
            piece = pieces[place - 1]
            cut = drawing.randrange(len(piece))
            pieces[place - 1] = piece[:cut] + drawing.choice(["", " "]) + piece[cut + 1 :]
    return pieces


def random_entry(number, flag, language, drawing):
    choices = PIECES.get(flag, PRINTF).split()
    source = drawing.choices(choices, k=drawing.randrange(4))
    usual = drawing.choice(["{}"] * 6 + [r"{}\n", r"\n{}"])

    def quoted(word, pieces):
        ends = usual if drawing.random() < 0.97 else drawing.choice(["{}", r"{}\n", r"\n{}"])
        return '"' + ends.format(" ".join([word, *pieces, *[word] * drawing.randrange(2)])) + '"'

    flags = f"{flag}-format" + ", range: 0..5" * (drawing.random() < 0.1)
    lines = [f"#, {flags}", f'msgctxt "{number}"', f"msgid {quoted('disk', source)}"]
    names = ["msgstr"]
    if drawing.random() < 0.4:
        lines.append(f"msgid_plural {quoted('disks', source)}")
        names = [f"msgstr[{form}]" for form in range(int(PLURALS[language][9]))]
    lines += (f"{name} {quoted('ok', changed(source, choices, drawing))}" for name in names)
    return "\n".join(lines)


def refused_by_msgfmt(path):
    """Return the contexts of the entries that it refuses."""
    command = ["msgfmt", "-c", "-o", path.with_suffix(".mo"), path]
    said = subprocess.run(command, capture_output=True, env=os.environ | {"LC_ALL": "C"}).stderr
    lines = path.read_text("utf-8").split("\n")
    places = re.findall(rb"\.po:(\d+): (?!warning)", said)
    above = (reversed(lines[: int(place)]) for place in places)
    return {next((line[9:-1] for line in own if line[:7] == "msgctxt"), "") for own in above} - {""}


@needs_msgfmt
@pytest.mark.parametrize("flag", _SYNTAXES)
def test_every_entry_that_msgfmt_refuses_is_critical(tmp_path, flag):
    path, drawing, count = tmp_path / "a.po", random.Random(flag), 0
    for language in PLURALS:
        entries = [random_entry(number, flag, language, drawing) for number in range(40)]
        path.write_text(catalogue(language, *entries), "utf-8")
        refused, rows = refused_by_msgfmt(path), prudent.read_segments(path)
        own = [row for row in rows if row.id.partition("|")[0] in refused]
        critical = {
            row.id.partition("|")[0]
            for row, found in zip(own, prudent.check_translations(own), strict=True)
            if any(f.severity == "critical" and f.flag == "placeholder" for f in found)
        }
        assert [entries[int(number)] for number in refused - critical] == []
        faulty = {row.id.partition("|")[0] for row in rows if row.fault}
        assert faulty == refused if flag in EXACT else faulty >= refused
        count += len(refused)
    assert 0 < count < 110


@needs_msgfmt
@pytest.mark.parametrize("forms", [1, 3])
def test_plural_forms_must_be_as_many_as_the_header_says(tmp_path, forms):
    texts = "".join(f'\nmsgstr[{form}] "Tage"' for form in range(forms))
    path = tmp_path / "a.po"
    path.write_text(catalogue("de", f'msgctxt "1"\nmsgid "day"\nmsgid_plural "days"{texts}'))
    assert subprocess.run(["msgfmt", "-c", "-o", "-", path], capture_output=True).returncode
    assert prudent.check_translations(prudent.read_segments(path))[-1][0].severity == "critical"


def test_only_a_format_flag_makes_a_lone_percent_sign_a_fault(cli):
    entry = '#, {0}\n\nmsgctxt "{0}"\nmsgid "Half is full."\nmsgstr "Die Hälfte (%) ist voll."'
    entries = map(entry.format, ("c-format", "no-c-format", "no-wrap", "lisp-format"))
    Path("a.po").write_text(catalogue("de", *entries), "utf-8")
    result = cli("metric", "check", "a.po")
    assert [row["flags"] for row in result.rows] == [["placeholder"], [], [], []]
    assert "the rules of lisp-format are not known" in result.err


def test_credits_and_scripts_are_no_translations(cli):
    entries = (
        'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"\nmsgstr "Ida Roth,Jan Blum,Eva Stein"',
        'msgctxt "EMAIL OF TRANSLATORS"\nmsgid "Your emails"\nmsgstr "ida@example.org"',
        'msgid "translator-credits"\nmsgstr ""',
        'msgid "About %1"\nmsgstr "Über %1|/|Über $[akkusativ %1 2]"',
        'msgid "Your emails"\nmsgstr "ida@example.org"',
    )
    Path("a.po").write_text(catalogue("de", *entries), "utf-8")
    assert [row["review"] for row in cli("metric", "check", "a.po").rows] == [*[False] * 4, True]


def test_msgids_that_are_keys_take_their_texts_from_the_source_catalogue(cli):
    entries = (
        'msgid "order.due"\nmsgstr "{}"\n\nmsgid "ORDER_DAY"\nmsgid_plural "ORDER_DAYS"\n'
        'msgstr[0] "{}"\nmsgstr[1] "{}"'
    )
    Path("de.po").write_text(catalogue("de", entries.format("In 41 Tagen", "Ein Tag", "%d Tage")))
    Path("fr.po").write_text(
        catalogue("fr", entries.format("Dans 14 jours", "Un jour", "%d jours"))
    )
    Path("few.po").write_text(catalogue("fr", 'msgid "order.due"\nmsgstr "Dans 14 jours"'))
    said = cli("metric", "check", "de.po").error
    assert "look like keys, such as 'order.due'" in said
    assert "--source" in said
    rows = cli("metric", "check", "de.po", "-s", "fr.po").rows
    assert [(row["lp"], row["flags"]) for row in rows] == [
        ("fr-de", ["number"]),
        *[("fr-de", [])] * 2,
    ]
    assert "no text for 'ORDER_DAY'" in cli("metric", "check", "de.po", "-s", "few.po").error
