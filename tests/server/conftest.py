import pytest

from tests.support.judge import saying


@pytest.fixture
def proxy(serve, endpoint):
    """In front of the mock endpoint, which says Elmo 7 times in 10."""
    endpoint.respond = lambda request: saying(request, *["Elmo"] * 7, *["Grover"] * 3)
    return lambda *flags: serve(*endpoint.flags, "--meaning", "lexical", "--retries", 0, *flags)
