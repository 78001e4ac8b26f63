import json
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    shared = os.environ.get("EVAL_HARNESS_SHARED")
    if not shared or not (path := Path(shared, "reference-statistics.json")).is_file():
        pytest.skip("EVAL_HARNESS_SHARED does not hold the reference statistics")
    return json.loads(path.read_text(encoding="utf-8"))
