import pytest

import prudent
from tests.support import tiny

SHORT = {"max_tokens": 4, "chat": False}


def test_the_searches_outputs_lead_the_candidates_and_do_not_vote():
    model = tiny.model()
    plain = prudent.sample(model, "a b", n=6, **SHORT)
    greedy = prudent.sample(model, "a b", n=1, temperature=0, **SHORT)
    beam = prudent.sample(model, "a b", n=3, beam=True, **SHORT)
    found = prudent.sample(model, "a b", n=6, search=3, **SHORT)
    assert found.texts == plain.texts
    assert found.candidates == tuple(dict.fromkeys(greedy.texts + beam.texts + plain.texts))


def test_a_stored_belief_is_topped_up_with_its_candidates(tmp_path):
    model = tiny.model()
    prudent.write_beliefs(
        tmp_path / "b.jsonl", [prudent.sample(model, "a", n=3, search=2, **SHORT)]
    )
    [more] = prudent.sample(model, list(prudent.read_beliefs(tmp_path / "b.jsonl")), n=9)
    assert more.candidates == prudent.sample(model, "a", n=9, search=2, **SHORT).candidates


def test_a_language_pair_sets_what_the_user_left_open():
    used = prudent.sample(tiny.model(), "a", lp="en-de", n=4, **SHORT).origin.sampling
    assert (used.n, used.epsilon, used.search) == (4, 0.02, 5)


def test_an_endpoint_says_that_it_cannot_search(cli, endpoint, tmp_path):
    (source := tmp_path / "source.txt").write_text("Good morning.\n")
    result = cli("sample", source, "--lp", "en-de", "-n", 2, *endpoint.flags)
    assert "which this model lacks" in result.err
    assert "candidates" not in result.rows[0]
    assert "beam search" in cli("sample", source, "--search", 3, *endpoint.flags).err


def test_a_search_goes_with_sampling_only():
    with pytest.raises(prudent.InputError, match="leave out `beam`"):
        prudent.Sampling(search=2, beam=True)


@pytest.mark.real_model
def test_the_command_draws_for_translation(cli, tmp_path):
    (source := tmp_path / "source.txt").write_text("translate English to German: Thank you.\n")
    [row] = cli(
        "sample", source, "-m", "google-t5/t5-small", "--lp", "en-de", "--max-tokens", 8
    ).rows
    assert len(row["samples"]) == 32
    assert "dank" in row["candidates"][0].lower()
