"""What Trados, memoQ and Phrase add to XLIFF and TBX, and XLIFF's inline codes."""

# ruff: noqa: E501

from pathlib import Path
from xml.etree import ElementTree

import pytest

import prudent

VERSION_1 = """<xliff version="1.2" xmlns:sdl="urn:sdl" xmlns:mq="urn:mq" xmlns:m="urn:m">
<file source-language="en" target-language="de"><body>{}</body></file></xliff>"""
VERSION_2 = """<xliff version="2.0" srcLang="en" trgLang="de"><file id="f"><unit id="u">
<originalData><data id="a">%1$s</data><data id="b">%2$s</data><data id="c">%1$s</data></originalData>
<segment><source>{}</source><target>{}</target></segment></unit></file></xliff>"""
UNIT = '<trans-unit id="{}" {}><source>{}</source><target>{}</target></trans-unit>'
SOUND, WRONG = ("Wait 15 days.", "Warte 15 Tage."), ("Wait 15 days.", "Warte 51 Tage.")


def checked(cli, text):
    Path("a.xlf").write_text(text, "utf-8")
    result = cli("metric", "check", "a.xlf", "-o", "copy.xlf")
    return cli("metric", "check", "a.xlf").rows, ElementTree.parse("copy.xlf"), result.err


def marked(*texts):
    names = ("1", "2_x0020_a", "3")
    return " ".join(
        f'<mrk mtype="seg" mid="{n}">{t}</mrk>' for n, t in zip(names, texts, strict=False)
    )


@pytest.mark.parametrize(
    "deleted", ['mtype="x-mq-tc" mq:tctype="del"', 'mtype="x-sdl-deleted" sdl:revid="1"']
)
def test_tracked_deletions_are_left_out(tmp_path, deleted):
    mt = f'Warte <mrk {deleted}>20</mrk><mrk mtype="x-mq-tc" mq:tctype="ins">15</mrk> Tage.'
    (tmp_path / "a.xlf").write_text(VERSION_1.format(UNIT.format(1, "", SOUND[0], mt)))
    assert prudent.read_segments(tmp_path / "a.xlf")[0].mt == SOUND[1]


def test_trados_lowers_the_one_segment_and_keeps_its_locks(cli):
    states = '<sdl:seg id="1" conf="ApprovedSignOff"/><sdl:seg id="2 a" conf="Translated"/>'
    unit = f"""<trans-unit id="u"><source>Wait 9 days.</source>
    <seg-source>{marked(*[SOUND[0]] * 3)}</seg-source><target>{marked(SOUND[1], WRONG[1], "")}</target>
    <sdl:seg-defs>{states}<sdl:seg id="3" locked="true"/></sdl:seg-defs></trans-unit>
    <trans-unit id="edited"><source>Wait 9 days.</source><seg-source>{marked(SOUND[0])}</seg-source>
    <target>{marked(SOUND[1])}</target></trans-unit>"""
    rows, copy, said = checked(cli, VERSION_1.format(unit))
    assert [row["flags"] for row in rows] == [[], ["number"], []]
    assert [seg.get("conf") for seg in copy.iter("{urn:sdl}seg")] == [
        "ApprovedSignOff",
        "Draft",
        None,
    ]
    assert "1 segment is locked" in said


@pytest.mark.parametrize(
    ("prefix", "name", "was", "now", "lock"),
    [
        ("mq", "status", "Proofread", "PartiallyEdited", "locked"),
        ("mq", "status", "NotStarted", "NotStarted", "locked"),
        ("m", "confirmed", "2", "0", "true"),
    ],
)
def test_a_programs_own_state_is_lowered_unless_it_is_locked(cli, prefix, name, was, now, lock):
    state = f'{prefix}:{name}="{was}"'
    units = [(state, *SOUND), (state, *WRONG), (f'{state} {prefix}:locked="{lock}"', *WRONG)]
    text = "".join(UNIT.format(number, *unit) for number, unit in enumerate(units))
    rows, copy, _ = checked(cli, VERSION_1.format(text))
    assert [row["flags"] for row in rows] == [[], ["number"]]
    key = f"{{urn:{prefix}}}{name}"
    assert [unit.get(key) for unit in copy.iter("trans-unit")] == [was, now, was]


BOTH = '<sc id="1"/>Red<ec startRef="1"/> or <sc id="2"/>blue<ec startRef="2"/>'
KEPT = 'Type <mrk id="m" translate="no">do not wait 30 days</mrk>.'


@pytest.mark.parametrize(
    ("version", "src", "mt", "flags"),
    [
        (2, '<pc id="1">Red</pc> ink', '<sc id="1"/>Rote<ec startRef="1"/> Tinte', []),
        (2, '<pc id="1">Red</pc>', '<pc id="1">R</pc><sc id="7" copyOf="1"/>ot<ec startRef="7"/>', []),
        (2, '<pc id="1">Red</pc>', '<pc id="1">R</pc><pc id="7">ot</pc>', ["placeholder"]),
        (2, BOTH, '<sc id="1"/>Rot <sc id="2"/>oder<ec startRef="1"/> blau<ec startRef="2"/>', []),
        (2, BOTH, '<sc id="1"/>Rot<ec startRef="2"/> oder <sc id="2"/>blau<ec startRef="1"/>', ["placeholder"]),
        (2, 'Hi <ph id="1" dataRef="a"/>', 'Hallo <ph id="1" dataRef="c"/>', []),
        (2, 'Hi <ph id="1" dataRef="a"/>', 'Hallo <ph id="1"/>', []),
        (2, 'Hi <ph id="1" dataRef="a"/>', 'Hallo <ph id="1" dataRef="b"/>', ["placeholder"]),
        (2, KEPT, KEPT.replace("Type", "Tippe"), []),
        (2, KEPT, "Tippe do not wait 30 days.", []),
        (2, KEPT, 'Tippe <mrk id="m" translate="no">warte</mrk>.', ["placeholder"]),
        (1, '<bx id="1" rid="r"/>Red<ex id="2" rid="r"/>', '<ex id="2" rid="r"/>Rot<bx id="1" rid="r"/>', ["placeholder"]),
        (1, '<bpt id="1">&lt;b></bpt>Red<ept id="1"/>', '<bpt id="1">&lt;i></bpt>Rot<ept id="1"/>', ["placeholder"]),
        (1, '<ph id="1">%2$d</ph> days', '<ph id="1">%2$s</ph> Tage', ["placeholder"]),
        (1, 'See <ph id="1">&lt;img alt="<sub>Room 14</sub>"></ph>', 'Siehe <ph id="1">&lt;img alt="<sub>Raum 14</sub>"></ph>', []),
        (1, 'See <ph id="1">&lt;img alt="<sub>Room 14</sub>"></ph>', 'Siehe <ph id="1">&lt;img alt="<sub>Raum 41</sub>"></ph>', ["number"]),
        (1, "{i>Red&lt;i} or {2}", "{2} oder {i>rot&lt;i}", []),
        (1, "{i>Red&lt;i} or {2}", "{2} oder {i>rot", ["placeholder"]),
    ],
)  # fmt: skip
def test_inline_codes_are_compared_by_what_they_mean(tmp_path, version, src, mt, flags):
    text = (
        VERSION_2.format(src, mt) if version == 2 else VERSION_1.format(UNIT.format(1, "", src, mt))
    )
    (tmp_path / "a.xlf").write_text(text, "utf-8")
    [found] = prudent.check_translations(prudent.read_segments(tmp_path / "a.xlf"))
    assert [*{finding.flag for finding in found}] == flags
    assert all(finding.severity == "critical" for finding in found[:1])


@pytest.mark.parametrize(
    ("note", "forbids"),
    [
        ('<termNote type="forbidden">true</termNote>', True),
        ('<termNote type="forbidden">false</termNote>', False),
        ('<descripGrp><descrip type="Status">Forbidden</descrip></descripGrp>', True),
        ('<termNote type="Usage">Do not use</termNote>', True),
        ("<min:administrativeStatus>supersededTerm-admn-sts</min:administrativeStatus>", True),
        ('<termNote type="Usage">Do not use in headings</termNote>', False),
        ('<descrip type="definition">Obsolete data are kept here</descrip>', False),
    ],
)
def test_each_term_base_forbids_in_its_own_way(tmp_path, note, forbids):
    (tmp_path / "a.tbx").write_text(
        '<martif xmlns:min="urn:min"><termEntry><langSet xml:lang="en"><tig><term>folder</term></tig>'
        '</langSet><langSet xml:lang="de"><tig><term>Sammelmappe</term></tig>'
        f"<tig><term>Mappe</term>{note}</tig></langSet></termEntry></martif>"
    )
    texts = ["Die Sammelmappe und die Mappe", "Die Mappe und die Mappe", "Die zwei Sammelmappen"]
    rows = [("The folder and the folder", mt) for mt in texts]
    found = prudent.check_translations(rows, lp="en-de", glossary=tmp_path / "a.tbx")
    assert [[finding.text for finding in own] for own in found] == [*[["Mappe"] * forbids] * 2, []]
