"""The gettext catalogues that projects ship, from PyPI and Debian 12. It needs gettext's tools.

The checks were developed on the development projects alone.
"""

import random
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import prudent
from benchmarks.common import WORK

# A name with a version is PyPI's, and one without is Debian's.
DEVELOPMENT = (
    *("wagtail==8.1.1", "django-allauth==65.23.4", "flask-admin==2.2.1", "humanize==4.17.0"),
    *("jupyterlab-language-pack-de-DE==4.5.post3", "postgresql-client-15", "libgtk2.0-common"),
    *("libglib2.0-data", "git", "apt", "dolphin", "gedit-common"),
)
TEST = (
    *("django==5.2.20", "django-cms==5.1.3", "django-oscar==4.2.1", "sphinx==9.0.4"),
    *("djangorestframework==3.18.3", "wtforms==3.3.2", "coreutils", "dpkg", "kio", "okular"),
    *("nautilus-data", "gimp-data", "vlc-l10n"),
)
LOCALES = ("de", "fr", "es", "it", "pt_BR", "nl", "ru", "uk", "pl", "cs", "tr", "fi", "ar")
LOCALES += ("ja", "zh_CN", "ko")
_OTHER_NAMES = {"zh_CN": ("zh_CN", "zh_Hans", "zh_Hans_CN")}


def rows_of(project, locale, most):
    """The rows of up to `most` translated entries, drawn at random from all its catalogues."""
    names = _OTHER_NAMES.get(locale, (locale, f"{locale}_{locale.upper()}"))
    paths = sorted(p for p in _unpacked(project).rglob("*.[pm]o") if p.parts[-3] in names)
    paths = [p for p in paths if p.suffix == ".po" or not p.with_suffix(".po").exists()]
    entries = [entry for path in paths for entry in _entries(path)]
    drawn, rows = {}, []
    for header, entry in random.Random(0).sample(entries, min(most, len(entries))):
        drawn.setdefault(header, []).append(entry)
    with tempfile.TemporaryDirectory() as folder:
        for header, own in drawn.items():
            (path := Path(folder, "drawn.po")).write_bytes(b"\n\n".join([header, *own]))
            rows += prudent.read_segments(path, lp=f"en>{locale}")
    return rows


def _entries(path):
    program = ["msgattrib", "--translated", "--no-fuzzy", "--no-obsolete"]
    command = [*(program if path.suffix == ".po" else ["msgunfmt"]), path]
    header, *entries = subprocess.run(command, capture_output=True).stdout.split(b"\n\n")
    return [(header, entry) for entry in entries]


def _unpacked(project):
    folder = WORK / "catalogues" / project
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as place:
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        fetch = pip if "==" in project else ["apt-get", "download", "-qq"]
        subprocess.run([*fetch, project], cwd=place, check=True, capture_output=True)
        [package] = Path(place).iterdir()
        if package.suffix == ".deb":
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        else:
            with zipfile.ZipFile(package) as wheel:
                wheel.extractall(folder, [n for n in wheel.namelist() if n[-3:] in (".po", ".mo")])
    return folder
