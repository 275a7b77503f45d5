from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import numpy as np
import pytest
import torch

import prudent
from prudent.core.scope import Scope
from prudent.core.settings.metric import IntervalSettings, MetricSettings
from prudent.metric.encoder import LayerEncoder
from prudent.metric.model import stream_scores
from prudent.metric.training import Trainer
from tests.support.translations import scored

ROWS, FRESH = scored(900), scored(600, seed=1)


def column(found, name):
    return np.array([getattr(row, name) for row in found], dtype=float)


@pytest.mark.parametrize(
    ("settings", "parts", "least_ups"),
    [
        ({"method": "fixed"}, "", None),
        ({"method": "mc-dropout", "passes": 3}, "e", None),
        ({"method": "head-dropout"}, "e", None),
        ({"method": "ensemble", "members": 2}, "e", None),
        ({"method": "hts"}, "a", 0.3),
        ({"method": "hts-mcd", "passes": 3}, "ae", 0.1),
        ({"method": "kl"}, "a", 0.3),
        *(({"method": "dup", "dup_loss": loss}, "", 0.2) for loss in ("hts", "abs", "sq")),
    ],
    ids=str,
)
@pytest.mark.usefixtures("uncapped")
def test_each_method_learns_covers_and_survives_saving(
    encoder, tmp_path, monkeypatch, settings, parts, least_ups
):
    settings = settings | ({"variance_fit": "ece"} if parts == "e" else {})  # with no curve
    prudent.train_metric(
        ROWS, tmp_path / "m", encoder=encoder, reference_free=True, epochs=6, **settings
    )
    metric = prudent.load_metric(tmp_path / "m")
    found = metric.evaluate(FRESH)
    assert found.pps > 0.7
    assert found.coverage == pytest.approx(0.9, abs=0.08)
    if parts == "e":  # which need not follow the errors, so it is held to its definition
        head = type(metric._predictor.members[0].head)
        said, rest = [], head.rest
        with monkeypatch.context() as patch:
            patch.setattr(head, "rest", lambda *given: said.append(rest(*given)) or said[-1])
            spreads = column(metric.score(FRESH[:20]), "epistemic")
        by_hand = np.std([np.asarray(output.mean) for output in said], axis=0)
        assert by_hand.min() > 0
        assert spreads / spreads.sum() == pytest.approx(by_hand / by_hand.sum(), rel=1e-2)
    else:
        assert found.ups is None if least_ups is None else found.ups > least_ups
    [first] = metric.score(FRESH[:1])
    assert [first] == metric.score(FRESH[:1])
    assert "a" * (first.aleatoric is not None) + "e" * (first.epistemic is not None) == parts
    networks = [(getattr(e, "network", e), h) for e, h in metric._predictor.estimators]
    assert not any(getattr(part, "training", False) for pair in networks for part in pair)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_an_interrupted_training_resumes_to_the_same_metric(encoder, tmp_path, fine_tune):
    settings = MetricSettings(
        encoder=encoder, epochs=3, fine_tune=fine_tune, encoder_learning_rate=1e-3
    )
    state, epochs = torch.get_rng_state(), []
    whole = Trainer(settings).train(ROWS[:150])
    assert torch.equal(state, torch.get_rng_state())

    class Interrupting(Scope):
        def advanced(self, activity, *_):
            if activity.endswith("epoch 3"):
                raise KeyboardInterrupt

    class Watching(Scope):
        def advanced(self, activity, *_):
            epochs.append(activity)

    with Interrupting().entered(), pytest.raises(KeyboardInterrupt):
        Trainer(settings, tmp_path / "m").train(ROWS[:150])
    with Watching().entered():
        Trainer(settings, tmp_path / "m").train(ROWS[:150])
    assert {name for name in epochs if "epoch" in name} == {"model-1, epoch 3"}
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    resumed = prudent.load_metric(tmp_path / "m")
    assert column(resumed.score(FRESH[:9]), "low") == pytest.approx(
        column(whole.score(FRESH[:9]), "low"), abs=1e-5
    )
    pair = (resumed._predictor.members[0].encoder, LayerEncoder.load(encoder, None, None))
    assert np.allclose(*(own.layers_of(["a b"]) for own in pair), atol=1e-5) != fine_tune


def test_it_stops_early_and_a_second_training_encodes_nothing(encoder, monkeypatch):
    rows = [replace(row, score=float(row.id % 7)) for row in ROWS[:200]]
    assert prudent.train_metric(rows, encoder=encoder).record["epochs"]["model-1"] < 15
    monkeypatch.setattr(LayerEncoder, "pooled", None)
    one, other = (prudent.train_metric(rows, encoder=encoder, epochs=1, seed=s) for s in (1, 2))
    assert one.record["test"]["pps"] != other.record["test"]["pps"]


def test_starting_from_an_earlier_metric_beats_starting_afresh(encoder, trained):
    few = scored(60, seed=2, shift=-10)
    settings = {"epochs": 1, "learning_rate": 1e-5, "test": scored(200, seed=3, shift=-10)}
    started = prudent.train_metric(few, start=trained, **settings).record["test"]
    assert (
        started["pps"]
        > prudent.train_metric(few, encoder=encoder, **settings).record["test"]["pps"] + 0.2
    )
    assert started["width"] < 4


@pytest.mark.usefixtures("uncapped")
def test_dup_on_a_frozen_metric_keeps_its_scores(trained):
    base = prudent.load_metric(trained)
    metric = prudent.train_metric(scored(700, seed=4), method="dup", base=trained, epochs=6)
    assert column(metric.score(FRESH), "score") == pytest.approx(
        column(base.score(FRESH), "score"), abs=1e-5
    )
    assert metric.evaluate(FRESH).ups > 0.3
    with pytest.raises(prudent.InputError, match="too few rows"):
        prudent.train_metric(ROWS[:30], method="dup", base=trained)


@pytest.mark.parametrize("method", ["fixed", "dup"])
def test_error_bars_on_stored_scores_of_another_scale(encoder, tmp_path, caplog, method):
    def with_base(rows):
        return [replace(r, base_score=1 - r.mt.count("bad") / len(r.mt.split())) for r in rows]

    settings = {"method": method, "base": "base_score", "encoder": encoder, "epochs": 3}
    kept = prudent.train_metric(with_base(ROWS[:400]), **settings)
    assert "`rescale`" in caplog.text
    rows = with_base(FRESH[:5])
    assert column(kept.score(rows), "score").tolist() == [row.base_score for row in rows]
    prudent.train_metric(with_base(ROWS[:400]), tmp_path / "m", rescale=True, **settings)
    found = column(prudent.load_metric(tmp_path / "m").score(rows), "score")
    assert found == pytest.approx([4 * row.base_score - 4 for row in rows], abs=0.4)
    with pytest.raises(prudent.InputError, match="has no base_score"):
        kept.score(FRESH[:1])


def test_another_pair_has_no_guarantee_until_it_is_calibrated(trained, caplog):
    metric = prudent.load_metric(trained)
    noisy, new = (scored(500, seed, "zz-yy", noise=4) for seed in (5, 6))
    assert not metric.score(new[:1])[0].guaranteed
    assert "calibrated on xx-yy, and zz-yy is not among them" in caplog.text
    assert metric.evaluate(new).coverage < 0.7
    calibrated = metric.calibrate(noisy)
    assert calibrated.evaluate(new).coverage == pytest.approx(0.9, abs=0.05)
    found = calibrated.score(new, below=-2)
    assert {row.guaranteed for row in found if not row.flags and row.novelty < 0.95} == {True}
    chances, below = column(found, "chance_below"), column(new, "score") < -2
    for some in (chances < 0.3, chances > 0.7):
        assert below[some].mean() == pytest.approx(chances[some].mean(), abs=0.08)


def test_a_loss_that_is_no_number_leaves_the_earlier_metric(encoder, tmp_path, monkeypatch):
    prudent.train_metric(ROWS[:60], tmp_path / "m", encoder=encoder, epochs=1)
    before = (tmp_path / "m/heads.safetensors").read_bytes()
    monkeypatch.setattr("prudent.metric.fitting.heteroscedastic", lambda e, v: e * v * torch.nan)
    with pytest.raises(prudent.ModelError, match="no longer a number"):
        prudent.train_metric(ROWS[:60], tmp_path / "m", encoder=encoder, epochs=2)
    assert (tmp_path / "m/heads.safetensors").read_bytes() == before


def test_a_row_of_totals_is_not_taken_for_a_label(encoder, trained, tmp_path):
    rows = [*scored(60, seed=5), prudent.Segment("", "", score=41.5)]
    metric = prudent.load_metric(trained)
    train = partial(prudent.train_metric, output=tmp_path / "m", encoder=encoder)
    for use in (train, metric.calibrate, metric.evaluate):
        with pytest.raises(prudent.InputError, match=f"segment {len(rows)} has a score and no"):
            use(rows)


def test_scores_stream_from_an_endless_input(trained):
    scores = stream_scores(prudent.load_metric(trained), cycle(FRESH), IntervalSettings())
    first, again = islice(scores, 0, 4201, 4200)
    assert first.high == pytest.approx(again.high, abs=1e-5)


def test_a_metric_of_no_language_pair_guarantees_only_rows_of_none(encoder):
    metric = prudent.train_metric(scored(300, lp=None), encoder=encoder, epochs=1)
    rows = [*scored(1, seed=1, lp=None), *scored(1, seed=1, lp="de-en")]
    assert [row.guaranteed for row in metric.score(rows)] == [True, False]
