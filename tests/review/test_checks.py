"""Each check on translations written for it. A line is: pair | source | translation [| marked]."""

# ruff: noqa: E501

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prudent

SOUND = r"""
en-de | The total is 1,250.50 euros. | Die Summe beträgt 1.250,50 Euro.
en-fr | The total is 1,250.50 euros. | Le total est de 1 250,50 euros.
en_US-de_CH | The total is 1,250.50 francs. | Die Summe beträgt 1’250.50 Franken.
en-fr | Don't forget your passport. | Pensez à votre passeport.
en-de | We open on Monday, 3 March. | Wir öffnen am Montag, dem 3. März.
en-de | We have two rooms left. | Wir haben noch 2 Zimmer frei.
en-de | We have 21 rooms left. | Wir haben noch einundzwanzig Zimmer frei.
en-de | We close at 5 pm. | Wir schließen um 17 Uhr.
en-fr | We close at 5:30 pm. | Nous fermons à 17 h 30.
en-de | It is due on March 4, 2025. | Es ist am 04.03.2025 fällig.
en-de | It is due on 03/04/2025. | Es ist am 04.03.2025 fällig.
en-ja | It is due on March 4, 2025. | 期限は2025年3月4日です。
en-zh | The city has 3.5 million people. | 这座城市有350万人口。
en-zh | The city has 25,000 people. | 这座城市有两万五千人。
en-hi | The city has 500,000 people. | शहर में 5 लाख लोग रहते हैं।
en-hi | The bridge is 120 metres long. | पुल १२० मीटर लंबा है।
en-ar | The bridge is 120 metres long. | يبلغ طول الجسر ١٢٠ مترًا.
en-de | It cost 2 billion dollars. | Es kostete 2 Milliarden Dollar.
en-de | The town is 10 miles away. | Die Stadt ist 16 Kilometer entfernt.
en-tr | Save 50% on your first order. | İlk siparişinizde %50 tasarruf edin.
en-de | Save 50% on your first order. | Sparen Sie 50 % bei Ihrer ersten Bestellung.
en-fi | %9.2f Percent of the file executed | %9.2f Prosenttia tiedostosta suoritettu
en-tr | cannot convert U+%04X to %s | U+%04X, %s kümesine dönüştürülemiyor
en-de | Move %s to %s? | Nach %2$s die Datei %1$s verschieben?
en-de | {user} shared {file} with you. | {file} wurde von {user} mit Ihnen geteilt.
en-zh | Deleted %d files. | 已删除%d个文件。
en-de | <img src="a.png" alt="A dog"> Look here | <img src="a.png" alt="Ein Hund"> Schau her
en-pl | {n, plural, one {# file} other {# files}} | {n, plural, one {# plik} few {# pliki} many {# plików} other {# pliku}}
en-ja | {n, plural, one {# file} other {# files}} | {n, plural, other {# 個のファイル}}
en-de | See https://example.org/help. | Siehe https://example.org/help.
en-de | The **new** plan is [here](https://example.org/a). | Der **neue** Plan ist [hier](https://example.org/a).
en-de | We are unable to open the file. | Wir können die Datei nicht öffnen.
en-de | This is not possible today. | Das ist heute unmöglich.
en-fr | I have only one ticket. | Je n'ai qu'un billet.
en-fr | Do not close this window. | Ne fermez pas cette fenêtre.
en-ru | Nobody knows the answer. | Никто не знает ответа.
en-es | I never said that to anyone. | Yo no le dije eso nunca a nadie.
en-de | No, no, no, that is wrong. | Nein, nein, nein, das ist falsch.
en-zh | The meeting has been moved to next week because the manager is ill. | 因经理生病，会议改至下周。
ja-en | 絵を動かすのもその一つ。 | One example of this is making the paintings move.
en-de | Microsoft Teams | Microsoft Teams
en-de | OK | OK
en-de | Status | Status
en-ja | Wi-Fi | Wi-Fi
en-de | 2048 | 2048
en-de | %d MHz | %d MHz
en-de | {first} {last} | {first} {last}
en-de | https://example.org/help | https://example.org/help
en-de | config.yaml | config.yaml
en-de | Open Google Chrome Enterprise Premium | Google Chrome Enterprise Premium öffnen
en_US-en_GB | The shop opens again on Monday. | The shop opens again on Monday.
en-zh_TW | Open the settings. | 開啟設定。
en-ja | Settings | 設定
en-sr | Open the settings. | Otvorite podešavanja.
en-sr | Open the settings. | Отворите подешавања.
en-de | git switch [<options>] <branch> | git switch [<Optionen>] <Branch>
en-de | git stash list [--all] | git stash list [--all]
en-de | KP_Page_Down | KP_Page_Down
en-de | %s blob | %s Blob
en-ja | %a %b %e %H:%M | %m月%d日 %H時%M分
en-ja | The password is incorrect. | パスワードが正しくありません。
en-cs | It is about 27 miles to work. | Do práce je to asi 27 mil.
en-es | It has 2,000 rooms. | Tiene 2 mil habitaciones.
en-ja | We meet at 0500 sharp. | 午前5時ちょうどに集合します。
en-zh | It dates from the early 1900s. | 它可追溯到20世纪初。
en-de | You like it, don't you? | Das gefällt dir, oder?
en-de | FAQ | Häufig gestellte Fragen
en-de | Undo | Rückgängig machen
en-ru | Choose at least 3 colours. | Выберите не меньше 3 цветов.
en-fr | The default is None. | La valeur par défaut est None.
en-ar | Could not read the list. | تعذّرت قراءة القائمة.
en-es | Do not keep | _No conservar
en-tr | {done}% of the file is read. | Dosyanın %{done} kadarı okundu.
tr-en | Dosyanın %{done} kadarı okundu. | {done}% of the file is read.
en-fr | You owe ${due} this month. | Vous devez {due} $ ce mois-ci.
en-fr | Ticket #{id} is closed. | Le ticket n° {id} est fermé.
en-de | {} of {} pages | Von {1} Seiten {0}
en-ar | Page %d of %d | صفحة %Id من %Id
en-de | a trial of %d days | eine %dtägige Probe
en-de | %<PRIu64> bytes in %s | in %2$s %1$<PRIu64> Bytes
en-de | See https://example.org/en-us/help. | Siehe https://example.org/de/help.
en-fr | The {n}th row | La {n}<sup>e</sup> ligne
en-fi | %I:%M:%S %p | %I:%M:%S %p
en-de | %b %e | %-d. %b
en-ru | Shift+Page Up | Shift+Page Up
en-zh | :class:`forms.Field` | :class:`forms.Field`
en-de | default:LTR | default:RTL
en-de | errors.too_long | Höchstens 40 Zeichen für {name}
en-de | translator_credits | Ida Roth <ida@example.org>, 2024
"""

FAULTY = {
    "language": r"""
en-de | The shop opens again on Monday. | Le magasin rouvre ses portes lundi. | Le magasin rouvre ses portes lundi.
en-de | The shop opens again on Monday. | De winkel gaat maandag weer open. | De winkel gaat maandag weer open.
en-es | You can change your password at any time. | Você pode alterar sua senha a qualquer momento. | Você pode alterar sua senha a qualquer momento.
en-ru | You can change your password at any time. | Ви можете змінити свій пароль у будь-який час. | Ви можете змінити свій пароль у будь-який час.
en-de | The shop opens again on Monday. | The store will reopen on Monday. | The store will reopen on Monday.
en-de | Save | Сохранить | Сохранить
en-ja | Cancel | 취소 | 취소
en-ja | You can change your password at any time. | 您可以随时更改您的密码。 | 您可以随时更改您的密码。
en-zh_TW | Open the settings. | 打开设置。 | 打开设置。
en-de | The shop is closed today. We will open again on Monday morning. | Der Laden ist heute geschlossen. We will open again on Monday morning. | We will open again on Monday morning.
""",
    "number": r"""
en-de | It is due in 14 days. | Es ist in 40 Tagen fällig. | 40
en-de | It is due in 14 days. | Es ist in Tagen fällig. | 14
en-de | It is due soon. | Es ist in 30 Tagen fällig. | 30
en-de | Take 2.5 mg every day. | Nehmen Sie jeden Tag 25 mg. | 25
en-de | It cost 2 billion dollars. | Es kostete 2 Billionen Dollar. | 2 Billionen
en-de | We have three rooms left. | Wir haben noch vier Zimmer frei. | vier
en-de | We close at 5 pm. | Wir schließen um 15 Uhr. | 15
en-zh | The city has 3.5 million people. | 这座城市有35万人口。 | 35万
en-hi | The bridge is 120 metres long. | पुल १५० मीटर लंबा है। | १५०
en-de | Update to version 2.4.1 now. | Jetzt auf Version 2.4.7 aktualisieren. | 2.4.7
en-de | It was -5 degrees at night. | Nachts waren es 5 Grad. | 5
en-de | It weighs 1,250 kg. | Es wiegt 1,250 kg. | 1,250
en-de | Use 3 screws and 3 nuts. | Verwenden Sie 3 Schrauben und 8 Muttern. | 8
en-de | Press 1 for sales or 2 for help. | Drücken Sie 1 für den Verkauf oder 1 für Hilfe. | 2
en-de | You get one extra day for every 5 orders. | Sie erhalten einen Extratag für je 1 Bestellungen. | 5
""",
    "placeholder": r"""
en-de | Welcome back, {name}. | Willkommen zurück, {Name}. | {Name}
en-de | Hello {{user}}, welcome. | Hallo {user}, willkommen. | {user}
en-de | Remove the %(item)s now? | Jetzt % (item) entfernen? | %(item)s
en-de | %s has %d messages. | %d Nachrichten hat %s. | %d
en-de | %1$s of %2$s | %1$s von %1$s | %2$s
en-de | %{total} orders were sent. | #{total} Bestellungen wurden versandt. | #{total}
en-de | Invite __user__ now? | __Benutzer__ jetzt einladen? | __Benutzer__
en-de | Press <b>Save</b> now. | Drücken Sie jetzt <b>Speichern. | </b>
en-de | <a><b>Go</b></a> | <a><b>Los</a></b> | </a>
en-de | Hello <name>, welcome. | Hallo, willkommen. | <name>
en-de | Hello <user>, welcome. | Hallo <Benutzer>, willkommen. | <user>
en-de | could not open %s: %m | konnte nicht öffnen: %m | %s
en-de | One line<br>Another line | Eine Zeile Noch eine Zeile | <br>
en-de | See https://example.org/help. | Siehe https://example.org/hilfe. | https://example.org/hilfe
en-de | {n, plural, one {1 guest} other {{n} guests}} | {n, plural, one {1 Gast} other {{Zahl} Gäste}} | {Zahl}
en-de | {n, plural, one {# cat} other {# cats}} | {n, Plural, ein {# Katze} andere {# Katzen}} | {n, Plural, ein {# Katze} andere {# Katzen}}
en-pl | {n, plural, one {# file} other {# files}} | {n, plural, one {# plik} other {# pliku}} | {n, plural, one {# plik} other {# pliku}}
""",
    "omission": r"""
en-de | Save your work before you close the window, or all of your changes will be gone for good. | Speichern Sie Ihre Arbeit. | or all of your changes will be gone for good.
en-de | The shop is closed today. Our staff are at a training course in the city. We open on Monday. | Der Laden ist heute geschlossen. Wir öffnen am Montag. | Our staff are at a training course in the city.
en-de | The council met on Monday to discuss the future of the old harbour and the new school. | Der Rat traf sich am Montag, um über die Zukunft des alten Hafens | the new school.
""",
    "addition": r"""
en-de | The shop is closed today. | Der Laden ist heute geschlossen. Besuchen Sie doch unsere Filiale am Bahnhof, dort gibt es Kuchen. | Besuchen Sie doch unsere Filiale am Bahnhof, dort gibt es Kuchen.
""",
    "negation": r"""
en-de | Do not close this window. | Schließen Sie dieses Fenster. | not
en-de | You can undo this step. | Sie können diesen Schritt nicht rückgängig machen. | nicht
en-de | This action cannot be undone. | Diese Aktion kann rückgängig gemacht werden. | cannot
en-de | Unable to open the file. | Die Datei kann geöffnet werden. | Unable
en-de | It did not surprise us, but we cannot accept the reasons. | Es hat uns überrascht, aber wir können die Gründe nicht akzeptieren. | not
en-fr | The parcel has not arrived. | Le colis est arrivé. | not
en-zh | You cannot change this later. | 您以后可以更改此项。 | cannot
ru-en | Он не пришёл на встречу. | He came to the meeting. | не
ro-en | Frontiera nu este definită nici astăzi. | The border is defined today. | nu
""",
    "repetition": r"""
en-de | The shop is closed. | Der Laden ist zu zu zu zu zu. | zu zu zu zu zu
en-zh | The shop is closed. | 商店关门了关门了关门了关门了。 | 关门了关门了关门了关门了
en-de | Delete %d files | %d Dateien löschen Dateien löschen Dateien löschen | Dateien löschen Dateien löschen Dateien löschen
""",
    "copy": r"""
en-de | The shop opens again on Monday. | The shop opens again on Monday. | The shop opens again on Monday.
en-de | Delete account | Delete account | Delete account
en-de | Save Your Changes | Save Your Changes | Save Your Changes
en-fr | Settings | Settings | Settings
""",
    "empty": r"""
en-de | The shop is closed. |  | The shop is closed.
en-de | The shop is closed. | ... | ...
""",
}


# Only the first is nearly always a fault. The other is worth a look, and may be the translator's choice.
BY_SEVERITY = {
    "critical": r"""
en-de | Do not open the door. | Öffnen Sie die Tür.
en-zh | Do not unplug the cable. | 请拔下电缆。
en-de | It is due in 14 days. | Es ist in 40 Tagen fällig.
en-de | It is due in 14 days. | Es ist in Tagen fällig.
en-de | Take 2.5 mg every day. | Nehmen Sie jeden Tag 25 mg.
en-de | It cost 2 billion dollars. | Es kostete 2 Billionen Dollar.
en-de | Dear %{user}, welcome. | Willkommen, {user}.
en-de | Dear ${user}, welcome. | Willkommen, {user}.
en-de | %n songs were added. | Lieder wurden hinzugefügt.
en-de | The list %1 is long. | Die Liste 1% ist lang.
en-de | {} of {} pages | {} Seiten
en-de | Open <a href="%(url)s">the page</a>. | Öffne <a href="/seite">die Seite</a>.
en-de | Save your work. | Sichern Sie <b>Ihre Arbeit.
en-de | Press {1>Save<1} now. | Drücken Sie jetzt <1}Speichern{1>.
en-de | Write to help@example.org today. | Schreiben Sie uns heute.
en-de | The shop opens again on Monday. | The shop opens again on Monday.
en-de | The shop opens again on Monday. | Le magasin rouvre ses portes lundi.
en-de | Save your work before you close the window, or all of your changes will be gone for good. | Speichern Sie Ihre Arbeit.
""",
    "major": r"""
en-de | The lift is stuck. | Der Aufzug fährt nicht.
en-fr | not equal | différent
en-ru | Please check that you are not trying to open a folder. | Возможно, вы пытаетесь открыть папку.
en-de | Your order costs ${total}. | Ihre Bestellung kostet {total} Dollar.
en-de | Open <a href="https://example.org/a">the page</a>. | Öffne <a href="https://example.de/b">die Seite</a>.
en-de | Save your work. | Sichern Sie <b>Ihre Arbeit</b>.
en-de | One line<br>Another line | Eine Zeile Noch eine Zeile
en-uk | The record was successfully created. | Запис створено.
en-de | Advanced Audio Coding Settings | Advanced Audio Coding Settings
en-de | Four in ten guests came by train. | 40 % der Gäste kamen mit dem Zug.
""",
}
# A source, its translation, and the severity and text of each finding.
BARS = [
    ("ru", "{n} day | {n} days", "{n} день | {n} дня | {n} дней", []),
    ("ru", "one day | {n} days", "{n} день | {n} дня | {n} дней", []),
    ("ru", "{n} days", "{n} день | {n} дня | {n} дней", []),
    ("zh", "{n} day | {n} days", "{n} 天", []),
    ("de", "no days | one day | {n} days", "keine Tage | ein Tag | {n} Tage", []),
    ("de", "{0} day|{0} days", "Ein Tag|{0} Tage", []),
    ("cs", "{1} one day|[2,*] :n_all days", "{1} jeden den|[2,4] :n_all dny|[5,*] :n_all dní", []),
    ("de", "Help | {name}", "Hilfe | {name}", []),
    ("hi", "The shop is closed today.", "दुकान आज बंद है |", []),
    ("ru", "{n} day | {n} days", "один день | {n} дня | {n} дней", [("critical", "{n}")]),
    ("de", "{n} day | {n} days", "{n} Tag | {m} Tage", [("critical", "{m}")]),
    ("de", "{n} day | {n} days", "{n} Tag | {n} Tage |", [("critical", "{n} Tag | {n} Tage |")]),
    ("de", "day | days", "Tage", [("major", "Tage")]),
    ("de", "Open days", "Offene Tage |", [("major", "|")]),
]


def cases(table):
    return [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]


def found_in(lp, src, mt, **how):
    return prudent.check_translations([(src, mt)], lp=lp, **how)[0]


@pytest.mark.parametrize(("lp", "src", "mt"), cases(SOUND))
def test_a_sound_translation_passes(lp, src, mt):
    assert found_in(lp, src, mt) == []


@pytest.mark.parametrize(
    ("flag", "lp", "src", "mt", "marked"),
    [(flag, *case) for flag, table in FAULTY.items() for case in cases(table)],
)
def test_a_fault_is_found_and_marked(flag, lp, src, mt, marked):
    found = found_in(lp, src, mt)
    own = [finding for finding in found if finding.flag == flag]
    assert own, found
    assert marked in own[0].text if flag == "omission" else marked == own[0].text


@pytest.mark.parametrize(
    ("severity", "lp", "src", "mt"),
    [(severity, *case) for severity, table in BY_SEVERITY.items() for case in cases(table)],
)
def test_only_a_sure_fault_is_critical(severity, lp, src, mt):
    assert found_in(lp, src, mt)[0].severity == severity


@pytest.mark.parametrize(("language", "src", "mt", "due"), BARS)
def test_plural_forms_between_bars_are_compared_one_by_one(language, src, mt, due):
    assert [(found.severity, found.text) for found in found_in(f"en-{language}", src, mt)] == due


def test_a_negation_that_renders_an_opposite_removes_no_candidate():
    samples = ["Der Aufzug fährt nicht."] * 3 + ["Der Aufzug fährt."]
    belief = prudent.Belief("The lift is stuck.", samples)
    assert prudent.decide(belief, lp="en-de").text == samples[0]


@pytest.mark.parametrize(
    ("lp", "src", "term", "due", "used", "other"),
    [
        ("en-de", "Open your accounts.", "account", "Konto", "Öffne die Konten.", "Öffne die Profile."),
        ("en-de", "The file name", "file", "Datei", "Der Dateiname", "Der Aktenname"),
        ("en-de", "It was saved.", "save", "speichern", "Es wurde gespeichert.", "Es wurde gesichert."),
        ("en-ru", "Go to the cart.", "cart", "корзина", "Перейдите в корзину.", "Перейдите в тележку."),
        ("en-pl", "In the folder", "folder", "folder", "W folderze", "W katalogu"),
        ("en-ja", "Open the settings.", "settings", "設定", "設定を開きます。", "構成を開きます。"),
    ],
)  # fmt: skip
def test_a_term_may_be_inflected_and_not_replaced(lp, src, term, due, used, other):
    assert found_in(lp, src, used, glossary={term: due}) == []
    [finding] = found_in(lp, src, other, glossary={term: due})
    assert (finding.flag, finding.side) == ("term", "src")
    assert finding.text.startswith(term)
    assert due in finding.reason


def test_the_longest_term_counts_and_only_as_whole_words():
    terms = {"card": "Karte", "business card": "Kärtchen", "count": "Anzahl"}
    row = "The business card of the country", "Das Kärtchen des Landes"
    assert found_in("en-de", *row, glossary=terms) == []


def test_an_unknown_language_skips_what_needs_it_and_says_so(caplog):
    found = found_in(
        "en-qaa", "Do not pay {sum} within 140 days.", "Zorp {Sum} blim 410 vek dorap."
    )
    assert {finding.flag for finding in found} == {"placeholder", "number"}
    for check in ("language check", "negation check", "omission"):
        assert any(check in said and "'qaa'" in said for said in caplog.messages)


def test_with_no_pair_the_other_checks_still_run(caplog):
    found = found_in(None, "The invoice is due in 14 days.", "Die Rechnung ist in 40 Tagen fällig.")
    assert [finding.text for finding in found] == ["40"]
    assert "the language check is skipped" in caplog.text


PIECES = [
    *"{}<>%$.,:-#|'\"\n 万二३0159",
    "{n, plural, ",
    "other {",
    "</b>",
    "%1$s",
    "{n} a | {n} a",
    "[2,*]",
    " not ",
    "Haus. A",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=16).map("".join)


@settings(max_examples=200)
@given(TEXTS, TEXTS, st.sampled_from(["en-de", "en-zh", None]))
def test_any_text_gives_spans_that_hold_what_they_say(src, mt, lp):
    row = prudent.Segment(src, mt, lp=lp)
    for finding in prudent.check_translations([row])[0]:
        assert getattr(row, finding.side)[slice(*finding.span)] == finding.text
        assert finding.reason


def test_the_checks_need_no_torch(tmp_path):
    (tmp_path / "rows.csv").write_text("src,mt\nPay in 14 days.,Zahlen Sie in 40 Tagen.\n")
    program = "import sys; sys.modules['torch'] = None; from prudent.cli.main import main; main()"
    files = [tmp_path / "rows.csv", "--report", tmp_path / "page.html"]
    command = [sys.executable, "-c", program, "metric", "check", "--lp", "en-de", *files]
    assert '"flags": ["number"]' in subprocess.check_output(command, text=True)


@pytest.mark.parametrize(
    ("src", "mt"),
    [
        ("Cannot open '%.250s'", "Kann „%.255s“ nicht öffnen"),
        ("Large picture (%1x%2)", "Großes Bild (%1 × %2)"),
    ],
)
def test_a_long_precision_and_a_times_sign_are_read_rightly(src, mt):
    assert found_in("en-de", src, mt) == []


@pytest.mark.parametrize(
    ("lp", "src", "mt", "marked"),
    [
        ("en-fr", "Prices rise on March 1, 2027.", "Ils montent le 1er mai 2027.", "1er mai 2027"),
        ("de-en", "Wir öffnen wieder am Montag.", "We open again on Tuesday.", "Tuesday"),
        ("en-es", "The sale ends in October.", "Las rebajas acaban en noviembre.", "noviembre"),
        ("en-fr", "Stay for 2 weeks or more.", "Séjournez au moins 15 jours.", "15"),
    ],
)
def test_another_day_or_a_rounded_conversion_is_worth_a_look(lp, src, mt, marked):
    [[finding]] = prudent.check_translations([prudent.Segment(src, mt, lp=lp)])
    assert (finding.flag, finding.severity, finding.text) == ("number", "major", marked)
