"""The sampler against exact probabilities, enumerated with plain forward passes."""

import hashlib
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

import prudent
from prudent import Belief, Sampling
from prudent.models.local.decoding import Streams, stream_keys
from prudent.models.pytorch import shared
from prudent.models.pytorch.choice import draw_tokens, sampler_weights
from tests.support import tiny

PROMPT, PROMPT_IDS = "a b c a", [0, 2, 3, 4, 2]


def ranked(p):
    return sorted(range(len(p)), key=lambda token: -p[token])


def keep(p, tokens):
    return [share if token in tokens else 0 for token, share in enumerate(p)]


def nucleus(p, mass):
    order = ranked(p)
    return keep(p, [t for i, t in enumerate(order) if sum(p[u] for u in order[:i]) < mass * sum(p)])


SAMPLERS = {
    "ancestral": ({}, lambda p: p),
    "temperature": ({"temperature": 0.5}, lambda p: [share**2 for share in p]),
    "top-k": ({"top_k": 3}, lambda p: keep(p, ranked(p)[:3])),
    "nucleus": ({"top_p": 0.8}, lambda p: nucleus(p, 0.8)),
    "epsilon": ({"epsilon": 0.1}, lambda p: [s if s >= 0.1 or s == max(p) else 0 for s in p]),
    "combined": (
        {"temperature": 2, "top_k": 4, "top_p": 0.8},
        lambda p: nucleus(keep([share**0.5 for share in p], ranked(p)[:4]), 0.8),
    ),
}


def fit(drawn, exact):
    """The chi-squared p-value, with rare responses pooled."""
    counts = Counter(sample.token_ids for sample in drawn)
    assert counts.keys() <= exact.keys()
    common = [ids for ids, share in exact.items() if share * len(drawn) >= 5]
    observed = [counts[ids] for ids in common]
    expected = [exact[ids] * len(drawn) for ids in common]
    if len(common) < len(exact):
        observed.append(len(drawn) - sum(observed))
        expected.append(len(drawn) - sum(expected))
    assert len(observed) > 3
    return chisquare(observed, expected).pvalue


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_frequencies_fit_the_exact_probabilities(kind, sampler):
    settings, reshape = SAMPLERS[sampler]
    network = tiny.network(kind)
    belief = prudent.sample(tiny.model(network), PROMPT, n=6000, max_tokens=3, **settings)
    assert fit(belief.samples, tiny.enumerate_responses(network, PROMPT_IDS, 3, reshape)) > 1e-3


def test_the_fit_notices_a_slightly_wrong_sampler():
    network = tiny.network()
    belief = prudent.sample(tiny.model(network), PROMPT, n=6000, max_tokens=3, temperature=0.9)
    assert fit(belief.samples, tiny.enumerate_responses(network, PROMPT_IDS, 3)) < 1e-3


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_every_position_is_a_fair_draw_and_independent_of_the_next(sampler):
    settings, reshape = SAMPLERS[sampler]
    network = tiny.network()
    model = tiny.model(network)
    exact = tiny.enumerate_responses(network, PROMPT_IDS, 2, reshape)
    beliefs = [
        prudent.sample(model, PROMPT, n=4, max_tokens=2, seed=seed, **settings)
        for seed in range(300)
    ]
    for position in range(4):
        assert fit([belief.samples[position] for belief in beliefs], exact) > 1e-3
    equal = np.mean([b.samples[0].token_ids == b.samples[1].token_ids for b in beliefs])
    by_chance = sum(share**2 for share in exact.values())
    assert abs(equal - by_chance) < 3.5 * (by_chance * (1 - by_chance) / 300) ** 0.5


def assert_same_samples(first, second):
    assert [s.token_ids for s in first.samples] == [s.token_ids for s in second.samples]
    for ours, theirs in zip(first.samples, second.samples, strict=True):
        assert ours.token_logprobs == pytest.approx(theirs.token_logprobs, abs=2e-4)


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_eight_extended_by_twenty_four_equal_thirty_two(kind, sampler):
    model = tiny.model(tiny.network(kind))
    sampling = Sampling(max_tokens=12, seed=5, **SAMPLERS[sampler][0])
    eight = prudent.sample(model, PROMPT, sampling, n=8)
    extended = prudent.sample(model, eight, n=32)
    assert extended.samples[:8] == eight.samples
    assert extended.origin.sampling.n == 32
    assert_same_samples(extended, prudent.sample(model, PROMPT, sampling, n=32))


def test_other_settings_cannot_extend_a_belief():
    model = tiny.model()
    belief = prudent.sample(model, PROMPT, n=2)
    with pytest.raises(prudent.InputError, match=r"drawn with temperature 1\.0"):
        prudent.sample(model, belief, n=4, temperature=0.5)


def test_the_seed_fixes_the_belief_and_no_global_state_is_touched():
    model = tiny.model()
    state = torch.get_rng_state()
    first, again, other = (prudent.sample(model, PROMPT, n=20, seed=s) for s in (1, 1, 2))
    assert first == again
    assert first.texts != other.texts
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("kind", ["llama", "t5"])
@pytest.mark.parametrize("batch_memory", [2.0, 1e-4, 0.0])
def test_batching_and_its_memory_limit_change_nothing(kind, batch_memory, monkeypatch):
    network = tiny.network(kind)
    prompts = [Belief("a b " + "c a " * length + "b") for length in (9, 0, 4, 0, 1)] + [Belief("a")]
    alone = [prudent.sample(tiny.model(network), p, n=9, max_tokens=10) for p in prompts]
    monkeypatch.setattr(shared, "PREFILL_TOKENS", 7)
    model = tiny.model(network, batch_memory=batch_memory)
    for pair in zip(alone, prudent.sample(model, prompts, n=9, max_tokens=10), strict=True):
        assert_same_samples(*pair)


def count_tokens_read(network):
    sizes = []
    network.get_input_embeddings().register_forward_pre_hook(
        lambda _, a: sizes.append(a[0].numel())
    )
    return sizes


def test_each_distinct_prefix_runs_once_and_so_does_a_common_opening():
    network = tiny.network()
    model = tiny.model(network)
    prudent.sample(model, "a", n=1)
    sizes = count_tokens_read(network)
    beliefs = prudent.sample(model, [Belief("a b c a"), Belief("a b c b b")], n=50, max_tokens=5)
    prefixes = [
        {s.token_ids[:end] for s in belief.samples for end in range(1, len(s.token_ids))}
        for belief in beliefs
    ]
    assert sizes[0] == 4 + 1 + 2
    assert sum(sizes[1:]) == sum(map(len, prefixes))


def test_a_memory_limit_bounds_the_rows_of_a_pass():
    network = tiny.network()
    model = tiny.model(network, batch_memory=1e-4)
    sizes = count_tokens_read(network)
    assert len(prudent.sample(model, PROMPT, n=200, max_tokens=20).samples) == 200
    cache_bytes_a_row = 20 * 2 * 2 * 2 * 8 * 4  # tokens, keys and values, layers, heads, width
    assert max(sizes) * cache_bytes_a_row <= 1e5


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"temperature": 0.5}, [0.684932, 0.246575, 0.061644, 0.006849]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.9}, [0.526316, 0.315789, 0.157895, 0]),
        ({"epsilon": 0.1}, [0.526316, 0.315789, 0.157895, 0]),
        ({"epsilon": 0.9}, [1, 0, 0, 0]),
        ({"temperature": 1e-320}, [1, 0, 0, 0]),
    ],
)
def test_worked_example(settings, expected):
    p = torch.tensor([[0.5, 0.3, 0.15, 0.05]])
    weights = sampler_weights(p.log(), p, Sampling(**settings))[0]
    assert (weights / weights.sum()).tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("settings", [{"top_k": 3}, {"top_p": 0.6}])
def test_ties_at_a_cut_go_to_the_lower_token(settings):
    p = torch.tensor([[0.125, 0.125, 0.375, 0.125, 0.125, 0.125]])
    assert sampler_weights(p.log(), p, Sampling(**settings))[0].nonzero().flatten().tolist() == [
        0,
        1,
        2,
    ]


def test_a_nucleus_of_thousands_is_whole():
    p = torch.rand(2, 5000, generator=torch.Generator().manual_seed(0)).softmax(1)
    kept = sampler_weights(p.log(), p, Sampling(top_p=0.9))[0]
    assert kept.sum() >= 0.9 > kept.sum() - kept[kept > 0].min()


def test_draws_from_a_large_vocabulary_fit_and_survive_rounding():
    weights = (1 / torch.arange(1, 3001.0))[
        torch.randperm(3000, generator=torch.Generator().manual_seed(0))
    ]

    def draw(row):
        streams = Streams(stream_keys(0, [1], range(20_000)), 0)
        return draw_tokens(row[None], torch.zeros(20_000, dtype=torch.long), streams)

    tokens = draw(weights)
    observed = torch.bincount(tokens, minlength=3000).view(100, 30).sum(1)
    expected = weights.double().view(100, 30).sum(1)
    assert chisquare(observed, expected / expected.sum() * 20_000).pvalue > 1e-3
    assert (tokens != draw(weights * (1 + 1e-6 * torch.arange(3000).cos()))).sum() <= 1


def test_each_step_takes_the_next_numbers_of_numpys_own_stream():
    digest = hashlib.blake2b(b"5 3 [1, 2]", digest_size=16).digest()
    stream = np.random.Generator(np.random.Philox(key=int.from_bytes(digest, "little")))
    for step in range(5):
        [_, times] = Streams(stream_keys(5, [1, 2], [0, 3]), step).race_times(7)
        assert times == pytest.approx(-np.log(1 - stream.random(7)), rel=1e-6)
