"""Sets a command's clock ahead by ten seconds for each byte of $LAB/clock. See `Lab.use_clock`."""

import os
import time

_real, _ticks = time.monotonic, os.path.join(os.environ["LAB"], "clock")
time.monotonic = lambda: _real() + 10 * os.stat(_ticks).st_size
