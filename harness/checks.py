"""The public names for checks written in Python."""

from harness.scoring.python_checks import NoData, Observation
from harness.trace.observation import Call, Usage

__all__ = ["Call", "NoData", "Observation", "Usage"]
