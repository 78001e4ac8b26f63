"""TRANSITIONAL"""

from harness.cli.options import open_run as open_run
from harness.cli.options import portable_flags as portable_flags
