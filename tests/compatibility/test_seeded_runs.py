"""The same seed gives the selection that a release gave, until a component's revision is raised."""

import json

import pytest
from seeded_runs import RECORD, result, runs

RECORDED = json.loads(RECORD.read_bytes())


@pytest.mark.parametrize(("name", "method", "run"), list(runs()), ids=[run[0] for run in runs()])
def test_a_result_changes_only_with_a_new_revision(name, method, run):
    found, recorded = result(method, run), RECORDED.get(name, {})
    assert found["revisions"] == recorded.get("revisions"), "run tests/compatibility/seeded_runs.py"
    advice = "if this change is meant, raise the component's revision"
    assert found["indices"] == recorded["indices"], advice
    assert found["weights"] == pytest.approx(recorded["weights"], abs=1e-4), advice
