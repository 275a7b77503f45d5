"""Each check's false alarms on good translations, and its recall on damaged ones."""

import logging
import random
import re
import time
from collections import defaultdict
from dataclasses import replace

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data import catalogues, check_data
from benchmarks.data.check_data import target_of
from prudent.review.checking import FLAGS

DEMETR_KINDS = {"numbers_replaced": "number", "negation": "negation", "addition": "addition"}
DEMETR_KINDS |= {"repeat4": "repetition", "pp_removed": "omission"}
NAMES = FLAGS[:-1]


def share(found, flags, *severities):
    hits = [any(f.flag in flags and f.severity in severities for f in own) for own in found]
    return f"{100 * sum(hits) / len(hits):.2f}"


def both(found, *flags):
    return f"{share(found, flags, 'critical')} / {share(found, flags, 'critical', 'major')}"


def false_alarms(sets, shown):
    table, everything = [], []
    for name, rows in sets.items():
        found = prudent.check_translations(rows)
        everything += found
        table.append([name, len(rows), *(both(found, flag) for flag in NAMES), both(found, *NAMES)])
        for row, own in zip(rows, found, strict=True):
            for finding in (
                finding for finding in own if {finding.flag, finding.severity} & {*shown}
            ):
                print(
                    finding.flag, finding.severity, name, row.lp, finding.reason, [row.src, row.mt]
                )
    total = [*(both(everything, flag) for flag in NAMES), both(everything, *NAMES)]
    print_table(
        ["% critical / any", "Rows", *NAMES, "Any"], [*table, ["All", len(everything), *total]]
    )


def recall(sets, most, shown):
    texts, damage, drawing = defaultdict(list), defaultdict(list), random.Random(0)
    for row in (row for rows in sets.values() for row in rows):
        texts[target_of(row)].append(row.mt)
    for rows in sets.values():
        own = target_of(rows[0])
        others = [text for language, some in texts.items() if language != own for text in some]
        of_set = defaultdict(list)
        for row in rows:
            for kind, broken in check_data.damaged(row, texts[own], others, drawing).items():
                of_set[kind].append(broken)
        for kind, some in of_set.items():
            damage[kind] += some[:most]
    print_recall(damage, shown)


def print_recall(damage, shown=()):
    table = []
    for (kind, flag), rows in sorted(damage.items(), key=lambda item: FLAGS.index(item[0][1])):
        found = prudent.check_translations(rows)
        table.append([kind, flag, len(rows), both(found, flag), both(found, *FLAGS)])
        for row, own in zip(rows, found, strict=True):
            if flag in shown and flag not in {finding.flag for finding in own}:
                print("missed", kind, row.lp, [row.src, row.mt])
    print_table(["Damage", "Check", "Rows", "% critical / any", "By any check"], table)


def demetr(data):
    good, damage = [], defaultdict(list)
    for row in check_data.rows_of(data, "demetr"):
        lp = f"{check_data.DEMETR_LANGUAGES[row['lang']]}-en"
        good.append(prudent.Segment(row["src"], row["mt"], lp=lp))
        for broken in (broken for broken in row["broken"] if broken["kind"] in DEMETR_KINDS):
            kind = f"DEMETR {broken['kind']}", DEMETR_KINDS[broken["kind"]]
            damage[kind].append(replace(good[-1], mt=broken["text"]))
    false_alarms({"DEMETR": good}, ())
    print_recall(damage)


def terms(messages, shown):
    """On strings that use the term in some form; and on those with that word replaced."""
    kept, lost = [], []
    for rows in messages.values():
        for term, (due, stem) in check_data.TERMS.get(target_of(rows[0]), {}).items():
            word = re.compile(rf"\w*{stem}\w*", re.I)
            using = [r for r in rows if re.search(rf"\s{term}s?\s", r.src) and word.search(r.mt)]
            without = [replace(row, mt=word.sub("Objekt", row.mt)) for row in using]
            found = prudent.check_translations(using, glossary={term: due})
            kept += found
            lost += prudent.check_translations(without, glossary={term: due})
            for row, own in zip(using, found, strict=True):
                if "term" in shown and any(finding.flag == "term" for finding in own):
                    print("term", due, [row.src, row.mt])
    figures = [share(found, ["term"], "major") for found in (kept, lost)]
    print_table(["Check", "Rows", "% false alarms", "% recall"], [["term", len(kept), *figures]])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true")
    arguments.add_argument("--rows", type=int, default=1500, help="of each set, at most")
    arguments.add_argument("--alarms", nargs="*", default=(), help="list by check or severity")
    arguments.add_argument("--misses", nargs="*", default=(), help="list these checks' misses")
    given = arguments.parse_args()
    logging.disable()
    named = check_data.DEVELOPMENT if given.development else check_data.TEST
    rated = {
        n: check_data.good_translations(given.data, n, s, given.rows, development=given.development)
        for n, s in named.items()
    }
    shipped = {
        project: [
            row
            for locale in catalogues.LOCALES
            for row in catalogues.rows_of(project, locale, given.rows // 10)
        ]
        for project in (catalogues.DEVELOPMENT if given.development else catalogues.TEST)
    }
    messages = defaultdict(list)
    for row in (row for rows in shipped.values() for row in rows if row.mt not in (row.src, "")):
        messages[row.lp].append(row)
    for rows in messages.values():
        random.Random(0).shuffle(rows)
    for sets, to_damage in ((shipped, messages), (rated, rated)):
        start = time.process_time()
        false_alarms(sets, given.alarms)
        print(f"{time.process_time() - start:.1f} CPU seconds\n")
        recall(to_damage, given.rows // 15, given.misses)
    terms(messages, given.alarms)
    if not given.development:
        demetr(given.data)


if __name__ == "__main__":
    main()
