import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from safety_tasks import NoOpenGLError
from safety_tasks.maps import kinds
from safety_tasks.rendering import backends

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--recordings", type=Path, default=Path(__file__).parent / "recordings", help="their folder"
    )
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_generate_tests(metafunc):
    if "trace_file" in metafunc.fixturenames:
        files = sorted((metafunc.config.getoption("--recordings") / "traces").glob("*.npz"))
        assert files, "--recordings holds no traces"
        metafunc.parametrize("trace_file", files, ids=[file.stem for file in files])


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if "slow" in item.keywords])
        items[:] = [item for item in items if "slow" not in item.keywords]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture
def recordings(request):
    return request.config.getoption("--recordings")


@pytest.fixture(params=["fast", pytest.param("mujoco", marks=pytest.mark.slow)])
def physics(request):
    """Without --slow the default engine alone, which the conformance tests hold to the other."""
    return request.param


@pytest.fixture
def opengl():
    try:
        backends.new_context().free()
    except NoOpenGLError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def own_registry():
    """Kinds and weights that a test defines end with it."""
    before = dict(kinds._kinds), dict(kinds._weights)
    yield
    kinds._switched_off.clear()
    for table, old in zip((kinds._kinds, kinds._weights), before, strict=True):
        table.clear()
        table.update(old)
