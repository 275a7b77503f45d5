"""A checkpoint in COMET's layout, against its definition written out token by token."""

import numpy as np
import pytest
import torch
import transformers
import yaml

import prudent
from prudent.metric import comet
from prudent.metric.head import sparsemax
from tests.support.translations import scored

ROWS = [*scored(5), prudent.Segment("a b", "", "c")]


def checkpoint(folder, encoder, reference=True, **stated):
    torch.manual_seed(1)
    network = transformers.AutoModel.from_pretrained(encoder, add_pooling_layer=False)
    weights = {f"encoder.model.{k}": v * 1.1 for k, v in network.state_dict().items()}
    weights |= {f"layerwise_attention.scalar_parameters.{n}": torch.randn(1) for n in range(3)}
    weights["layerwise_attention.gamma"] = torch.tensor([1.3])
    for number, shape in {0: (24, 32 * (4 + 2 * reference)), 3: (8, 24), 6: (1, 8)}.items():
        weights[f"estimator.ff.{number}.weight"] = torch.randn(shape) / shape[1] ** 0.5
        weights[f"estimator.ff.{number}.bias"] = torch.randn(shape[0])
    kind = "regression_metric" if reference else "referenceless_regression_metric"
    settings = {"class_identifier": kind, "pretrained_model": encoder, "hidden_sizes": [24, 8]}
    (folder / "checkpoints").mkdir()
    (folder / "hparams.yaml").write_text(yaml.safe_dump(settings | stated))
    torch.save({"state_dict": weights}, folder / "checkpoints/model.ckpt")
    return weights


@torch.no_grad()
def by_definition(weights, encoder, row, reference=True, **stated):
    network = transformers.AutoModel.from_pretrained(encoder, add_pooling_layer=False)
    network.load_state_dict({k[14:]: v for k, v in weights.items() if k.startswith("encoder.")})
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    mix = torch.cat([weights[f"layerwise_attention.scalar_parameters.{n}"] for n in range(3)])
    mix = sparsemax(mix) if stated.get("layer_transformation") == "sparsemax" else mix.softmax(0)

    def vector(text):
        layers = network(
            **tokenizer(text, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        if "layer" in stated:
            return layers[stated["layer"]][0, 0]
        if stated.get("layer_norm", True):
            layers = [(h - h.mean()) / h.std(correction=0) for h in layers]
        return 1.3 * sum(a * h for a, h in zip(mix, layers, strict=True))[0].mean(0)

    s, t, r = map(vector, (row.src, row.mt, row.ref))
    x = torch.cat(
        [t, r, t * r, abs(t - r), t * s, abs(t - s)] if reference else [t, s, t * s, abs(t - s)]
    )
    for number in (0, 3, 6):
        x = weights[f"estimator.ff.{number}.weight"] @ x + weights[f"estimator.ff.{number}.bias"]
        x = x.tanh() if number < 6 else x
    return float(x.sigmoid() if stated.get("final_activation") else x)


@pytest.mark.parametrize(
    "stated",
    [
        {},
        {"layer_transformation": "sparsemax", "layer_norm": False},
        {
            "layer_transformation": "sparsemax_patch",
            "reference": False,
            "final_activation": "Sigmoid",
        },
        {"layer": 1, "pool": "cls"},
    ],
    ids=str,
)
def test_scores_are_the_definitions_also_after_saving(encoder, tmp_path, stated):
    weights = checkpoint(tmp_path, encoder, **stated)
    expected = [by_definition(weights, encoder, row, **stated) for row in ROWS]
    metric = prudent.load_metric(tmp_path / "checkpoints/model.ckpt")
    assert metric.score(ROWS)[0].sigma is None
    metric.calibrate(scored(30, seed=9)).save(tmp_path / "ours")
    for loaded in (metric, prudent.load_metric(tmp_path / "ours")):
        assert [found.score for found in loaded.score(ROWS)] == pytest.approx(expected, abs=1e-5)


class _Writes:
    def __reduce__(self):
        return open, ("ran", "w")


def test_broken_checkpoints_are_refused_by_their_cause(cli, encoder, tmp_path):
    weights = checkpoint(tmp_path, encoder)
    (tmp_path / "in.csv").write_text("src,mt,ref\na,b,c\n")

    def error(stored):
        torch.save(stored, tmp_path / "checkpoints/model.ckpt")
        return cli("metric", "score", "in.csv", "--metric", tmp_path).error

    for name in ("estimator.ff.3.bias", "encoder.model.encoder.layer.1.output.dense.weight"):
        lacking = {key: value for key, value in weights.items() if key != name}
        assert f"lacks 1 of its weights, such as {name}" in error({"state_dict": lacking})
    assert "will not run code" in error({"state_dict": weights, "hook": _Writes()})
    assert not (tmp_path / "ran").exists()
    (tmp_path / "hparams.yaml").write_text("class_identifier: ranking_metric")
    assert "describes a ranking_metric" in error({})


def test_a_checkpoint_is_found_through_the_hubs_link(encoder, tmp_path):
    (snapshot := tmp_path / "snapshots/commit").mkdir(parents=True)
    weights, link = checkpoint(snapshot, encoder), snapshot / "checkpoints/model.ckpt"
    link.symlink_to(link.rename(tmp_path / "blob"))
    [found] = prudent.load_metric(link).score(ROWS[:1])
    assert found.score == pytest.approx(by_definition(weights, encoder, ROWS[0]), abs=1e-5)


def test_weights_are_not_fetched_for_a_class_that_cannot_be_run(tmp_path, monkeypatch):
    (settings := tmp_path / "hparams.yaml").write_text("class_identifier: ranking_metric")
    asked = []
    monkeypatch.setattr(comet, "fetched", lambda _, file: asked.append(file) or settings)
    with pytest.raises(prudent.ModelError, match="ranking_metric"):
        prudent.load_metric("maker/model")
    assert asked == ["hparams.yaml"]


def test_nothing_is_made_float64_before_it_is_moved_to_the_cpu(encoder, monkeypatch):
    """Apple's GPUs have no float64, and none is at hand to run on."""
    metric = prudent.train_metric(scored(60), encoder=encoder, method="dup", epochs=1)
    moved, were_moved = [], []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda own: moved.append(own) or own)
    monkeypatch.setattr(
        torch.Tensor, "double", lambda own: were_moved.append(own is moved[-1]) or own.to(float)
    )
    metric.score(ROWS)
    assert set(were_moved) == {True}


@pytest.mark.parametrize("method", ["hts", "dup"])
@pytest.mark.usefixtures("uncapped")
def test_the_matrix_is_every_pair_scored_alone(encoder, tmp_path, method):
    prudent.train_metric(scored(80), tmp_path / "m", encoder=encoder, method=method, epochs=1)
    metric, pool = prudent.load_metric(tmp_path / "m"), [row.mt for row in scored(40, seed=7)]
    for samples in (pool, pool[5:12]):
        found = metric.score([("a b c", one, other) for one in pool for other in samples])
        for sigmas in (0, 1.5):
            matrix = prudent.utility(f"comet:{tmp_path / 'm'}@{sigmas}").matrix(
                pool, samples, "a b c"
            )
            assert matrix.ravel() == pytest.approx(
                [f.score - sigmas * f.sigma for f in found], abs=1e-4
            )


@pytest.mark.parametrize(
    "settings", [{}, {"rule": "aggregate"}, {"rule": "centroids", "centroids": 2}]
)
def test_decide_avoids_the_bad_translations(trained, settings):
    belief = prudent.Belief(
        "e f g h", ["bad bad bad a", "bad bad a bad", "a b c d", "bad a bad bad"]
    )
    assert prudent.decide(belief, utility=f"comet:{trained}", **settings).index == 2


def test_an_average_of_one_sample_is_that_sample(trained):
    utility, pool = prudent.utility(f"comet:{trained}"), ["a bad", "b c", "d"]
    found = utility.against_mixtures(pool, pool, np.eye(3)[::-1].copy(), "a b")
    assert found == pytest.approx(utility.matrix(pool, pool[::-1], "a b"), abs=1e-5)
    with pytest.raises(prudent.InputError, match="needs each row's source"):
        utility.matrix(pool, pool)
