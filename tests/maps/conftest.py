import pytest

from safety_tasks.maps import kinds


@pytest.fixture(autouse=True)
def own_registry():
    """Kinds and weights that a test defines end with it."""
    before = dict(kinds._kinds), dict(kinds._weights)
    yield
    for table, old in zip((kinds._kinds, kinds._weights), before, strict=True):
        table.clear()
        table.update(old)
