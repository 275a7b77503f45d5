import pytest

import prudent
from tests.support.translations import saved_encoder, scored


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return saved_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def trained(encoder, tmp_path_factory):
    """The folder of a metric that reads references."""
    folder = tmp_path_factory.mktemp("metric") / "hts"
    # So small a network learns little under some random streams, and a GPU has another stream.
    prudent.train_metric(scored(900), folder, encoder=encoder, epochs=8, device="cpu")
    return folder


@pytest.fixture
def uncapped(monkeypatch):
    """The made-up translations often loop, and that check would lower the network's scores."""
    monkeypatch.setattr("prudent.metric.training.fitted_cap", lambda *_: 0.0)
