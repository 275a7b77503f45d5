import numpy as np
import pytest

from prudent.core.cache import ComparisonCache, Store, default_store, key_of


class Lengths:
    def __init__(self):
        self.pairs = []

    def __call__(self, pairs):
        self.pairs += pairs
        return np.array([[len(a), len(b)] for a, b in pairs])


def test_each_distinct_pair_is_asked_once():
    cache, model = ComparisonCache(), Lengths()
    pairs = [("a_b", "c"), ("a", "b_c"), ("a_b", "c"), ("c", "a_b"), ("1:a", ""), ("", "1:a")]
    for _ in range(2):
        assert cache.compare("m", pairs, model).tolist() == [[len(a), len(b)] for a, b in pairs]
    assert model.pairs == list(dict.fromkeys(pairs))


def test_models_do_not_share_answers():
    cache, model = ComparisonCache(), Lengths()
    cache.compare("m1", [("a", "b")], model)
    cache.compare("m2", [("a", "b")], model)
    assert len(model.pairs) == 2


def test_memory_is_bounded_and_the_least_recent_go():
    cache, model = ComparisonCache(capacity=2), Lengths()
    for text in "abacab":
        cache.compare("m", [(text, text)], model)
    assert [a for a, _ in model.pairs] == ["a", "b", "c", "b"]


def test_a_store_outlives_its_cache_and_holds_no_text(tmp_path):
    pairs, model = [(f"secret {i}", "x") for i in range(1200)], Lengths()
    for _ in range(2):
        found = ComparisonCache(store=Store(tmp_path / "c")).compare("m", pairs, model)
        assert found[-1].tolist() == [11, 1]
    assert model.pairs == pairs
    assert b"secret" not in (tmp_path / "c").read_bytes()


@pytest.mark.parametrize("damage", ["comparisons-1.sqlite", "."])
def test_an_unusable_store_costs_only_a_note(tmp_path, caplog, monkeypatch, damage):
    folder = tmp_path / "cache"
    if damage != ".":
        folder.mkdir()
    (folder / damage).write_bytes(b"not a database" * 100)
    monkeypatch.setenv("PRUDENT_CACHE", str(folder))
    cache = ComparisonCache(store=default_store())
    assert cache.compare("m", [("ab", "c")], Lengths()).tolist() == [[2, 1]]
    assert "cannot be used" in caplog.text


def test_a_store_stays_under_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("prudent.core.cache.MOST_BYTES", 100_000)
    store = Store(tmp_path / "c")
    for batch in range(20):
        store.put({key_of(str(batch), str(row)): bytes(24) for row in range(500)})
        assert (tmp_path / "c").stat().st_size <= 100_000
    assert store.get([key_of("19", str(row)) for row in range(500)])
