"""Nothing that Prudent did not write is ever lost."""

import shutil
from pathlib import Path

import pytest

import prudent

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def metric():
    return prudent.load_metric(STORED / "metric-1")


def contents(folder):
    return {p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


def with_own_files(folder):
    own = {"notes.txt": b"mine", "data/rows.csv": b"a,b", "encoder-0/README": b"also mine"}
    for name, content in own.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return own


@pytest.mark.parametrize("earlier", ["a record with no list of files", "one with a list"])
def test_a_metric_is_replaced_and_the_files_beside_it_stay(metric, tmp_path, earlier):
    folder = shutil.copytree(STORED / "metric-1", tmp_path / "out")
    if earlier == "one with a list":
        metric.save(folder)
    own = with_own_files(folder)
    metric.save(folder)
    assert {name: (folder / name).read_bytes() for name in own} == own
    assert not [*folder.rglob("*.kept-*")]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    rows = [("a b", "b a", "a a")]
    assert prudent.load_metric(folder).score(rows) == metric.score(rows)


@pytest.mark.parametrize(
    "record",
    [b"{}", b"[1]", b"not JSON", (STORED / "policy-1.json").read_bytes(), None],
    ids=["empty", "list", "text", "policy", "none"],
)
def test_another_folder_needs_overwrite_and_even_then_loses_nothing(metric, tmp_path, record):
    with_own_files(tmp_path)
    (tmp_path / "heads.safetensors").write_bytes(b"my own weights")
    if record:
        (tmp_path / "prudent.json").write_bytes(record)
    before = contents(tmp_path)
    with pytest.raises(prudent.InputError, match="overwrite"):
        metric.save(tmp_path)
    assert contents(tmp_path) == before
    metric.save(tmp_path, overwrite=True)
    assert contents(tmp_path) > before
    assert prudent.load_metric(tmp_path).method == metric.method


def test_a_model_of_another_kind_goes_only_with_overwrite(metric, tmp_path):
    folder = shutil.copytree(STORED / "probe-1", tmp_path / "out")
    with pytest.raises(prudent.InputError, match="not a metric"):
        metric.save(folder)
    metric.save(folder, overwrite=True)
    assert not (folder / "model.safetensors").exists()


def test_an_edited_file_and_a_linked_folder_are_kept(metric, tmp_path):
    folder, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    metric.save(folder)
    (folder / "encoder-0").rename(elsewhere)
    (folder / "encoder-0").symlink_to(elsewhere)
    (folder / "heads.safetensors").write_bytes(b"edited")
    before = contents(elsewhere)
    metric.save(folder)
    assert (folder / "heads.safetensors.kept-1").read_bytes() == b"edited"
    assert contents(elsewhere) == before
    assert (folder / "encoder-0.kept-1").is_symlink()


def test_a_replaced_metrics_files_keep_their_permissions(metric, tmp_path):
    metric.save(tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    for path in files:
        path.chmod(0o600)
    metric.save(tmp_path / "out")
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
