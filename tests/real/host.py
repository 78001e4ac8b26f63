"""Makes one adapter call in a process of its own, whose environment the test has chosen."""

import pickle
import sys

from harness.adapters.registry import create

if __name__ == "__main__":
    config, request = pickle.load(sys.stdin.buffer)
    adapter = create(config)
    adapter.version()
    pickle.dump(adapter.call(request), sys.stdout.buffer)
    sys.stdout.flush()
