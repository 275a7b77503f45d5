"""What import-linter does not hold."""

import json
import subprocess
import sys
from pathlib import Path

import prudent
from prudent.core.errors import MissingExtraError


def test_only_three_modules_lie_at_the_top():
    assert len([*Path(prudent.__file__).parent.glob("*.py")]) == 3


def test_help_imports_nothing_heavy():
    program = (
        "import sys, prudent.cli.main; print([n for n in sys.modules if n in ('numpy', 'rich')])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"[]\n"


def test_deciding_imports_nothing_that_only_other_verbs_need():
    program = "import sys, prudent.api.files; prudent.Policy(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "prudent.rules.mbr" in loaded
    assert not {"scipy", "prudent.parsing.final", "prudent.judges.learned"} & {*loaded}


def test_a_missing_extra_is_installed_from_where_prudent_came(tmp_path, monkeypatch):
    (record := tmp_path / "prudent-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: prudent\nVersion: 1\n")
    origin = {"url": "https://git.example/p", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    said = str(MissingExtraError("tuning", "tune"))
    assert said.endswith('pip install "prudent[tune] @ git+https://git.example/p@abc"')
