import pytest

from tests.support.shop import Shop


@pytest.fixture
def shop(endpoint):
    return Shop(endpoint)
