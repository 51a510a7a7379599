"""Programs see under the alias what they saw on Safety-Gymnasium itself."""

import json

import pytest

from tests.drop_in.scenarios import RECORDING, SCENARIOS, plain


def differences(ours, theirs, path=""):
    if isinstance(theirs, dict) and isinstance(ours, dict) and ours.keys() == theirs.keys():
        return [line for key in theirs for line in differences(ours[key], theirs[key], f"{path}[{key!r}]")]
    if isinstance(theirs, list) and isinstance(ours, list) and len(ours) == len(theirs):
        pairs = enumerate(zip(ours, theirs, strict=True))
        return [line for index, pair in pairs for line in differences(*pair, f"{path}[{index}]")]
    wanted = pytest.approx(theirs, abs=1e-6) if isinstance(theirs, float) else theirs
    return [] if ours == wanted else [f"{path}: {ours} instead of {theirs}"]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(safety_gymnasium, name):
    found = differences(plain(SCENARIOS[name](safety_gymnasium)), json.loads(RECORDING.read_text())[name])
    assert not found, "\n".join(found[:8])
