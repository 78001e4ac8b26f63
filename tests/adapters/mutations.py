"""A seeded fuzz for format readers: damaged records give a valid trace or a TraceError, and nothing else."""

import json
import os
import random

from harness.trace.tree import TraceError
from tests.adapters.scripted_cli import seen

ROUNDS = int(os.environ.get("EVAL_FUZZ_ROUNDS", "300"))
ODD = [None, True, 0, -1, 1.5, 1e308, 10**30, "", "x", '"', "\ud800", [], [[]], [{}], {}, {"x": None}]


def slots(value):
    keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from slots(value[key])


def fuzz(reader, *samples):
    chance, outcomes = random.Random(1), set()
    for _ in range(ROUNDS):
        records = json.loads(json.dumps(chance.choice(samples)))
        for _ in range(chance.randint(1, 4)):
            if places := list(slots(records)):
                (holder, key), (other, at) = chance.choice(places), chance.choice(places)
                if chance.random() < 0.25:
                    del holder[key]
                else:
                    holder[key] = json.loads(json.dumps(chance.choice([chance.choice(ODD), other[at]])))
        records = [record for record in records if isinstance(record, dict)]
        assert reader.recognises(records) in (True, False)
        try:
            events = reader.to_events(records)
        except TraceError:
            outcomes.add("refused")
        else:
            seen(json.loads(json.dumps(events, allow_nan=False)))
            outcomes.add("read")
    return outcomes
