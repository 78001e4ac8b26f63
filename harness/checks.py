"""The public surface for checks written in Python. Nothing else in the package is promised to stay."""

from harness.scoring.python_checks import NoData, Observation
from harness.trace.observation import Call, Usage

__all__ = ["Call", "NoData", "Observation", "Usage"]
