"""What made the folder 62d6b9b. Run it in an empty folder, with that commit on PYTHONPATH."""

import itertools
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import tiny
from tests.support.files import write_jsonl


def prudent(line):
    subprocess.run([sys.executable, "-m", "prudent", *line.split()], check=True)


def half_finished(line, name):
    """The whole output is kept beside a run that stopped within its fourth row."""
    prudent(f"{line} -o {name}")
    shutil.copy(name, f"whole-{name}")
    rows = Path(name).read_bytes().splitlines(keepends=True)
    Path(name).write_bytes(b"".join(rows[:3]) + rows[3][:20])
    journal = Path(f".{name}.prudent/journal")
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:4]))
    journal.with_name("lock").unlink(missing_ok=True)


prompts = [" ".join(letters) for letters in itertools.product("abc", repeat=5)]
write_jsonl("all.jsonl", [{"prompt": prompt, "references": ["a", "c"]} for prompt in prompts])
write_jsonl("prompts.jsonl", [{"prompt": f"{prompt} a"} for prompt in prompts[::41]])
drawing = "-n 6 --max-tokens 10 --temperature 0.7"
prudent(f"tune probe all.jsonl -m {tiny.saved('base')} {drawing} --meaning lexical -o probe")
prudent(f"sample all.jsonl -m probe {drawing} -o drawn.jsonl")
half_finished(f"sample prompts.jsonl -m probe {drawing}", "beliefs.jsonl")
prudent(
    "calibrate drawn.jsonl --risk 0.6 --meaning lexical --early-stop --utility chrf "
    "-q agreement -q average-surprisal -q probe -o policy.json"
)
half_finished("answer prompts.jsonl --policy policy.json", "answers.jsonl")
half_finished("answer whole-beliefs.jsonl --meaning lexical", "plain.jsonl")
half_finished("quantify whole-beliefs.jsonl --meaning lexical -q probe -q cheap", "scores.jsonl")
half_finished("decide whole-beliefs.jsonl", "picks.jsonl")
prudent("calibrate drawn.jsonl --risk 0.7 --meaning lexical -q eigenscore -o states-policy.json")
prudent("answer whole-beliefs.jsonl --policy states-policy.json -o states.jsonl")

segments = [
    {"src": source, "mt": source[::-1][: 1 + place % 9], "lp": "xx-yy", "score": place % 9}
    for place, source in enumerate(prompts)
]
write_jsonl("scored.jsonl", segments)
write_jsonl("segments.jsonl", segments[:5])
prudent(f"metric train scored.jsonl --encoder {sys.argv[1]} --epochs 2 --hidden 4 -o metric")
prudent("metric score segments.jsonl --metric metric -o segment-scores.jsonl")

for scratch in ("base", ".drawn.jsonl.prudent", ".states.jsonl.prudent"):
    shutil.rmtree(scratch)
for scratch in ("all.jsonl", "drawn.jsonl", "scored.jsonl"):
    Path(scratch).unlink()
