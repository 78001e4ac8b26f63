"""TRANSITIONAL"""

from harness.graph.keys import trial_family as trial_family
from harness.store.trials import trial_key as trial_key
