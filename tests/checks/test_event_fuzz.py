"""Whatever a file of events holds, the reader gives traces and named faults. EVAL_FUZZ_ROUNDS makes it long."""

import json
import os
from random import Random

from harness.scoring.checks import check_trace
from harness.scoring.masks import Masks
from harness.store import records
from harness.store.secrets import Redactor
from harness.suite.model import Check
from harness.trace.events import parse_events
from harness.trace.observation import observe, unusable
from harness.trace.recordings import read_recording
from harness.trace.tree import TraceError, Tree, build_tree
from tests.checks.traces import flat, lines, random_tree

ROUNDS = int(os.environ.get("EVAL_FUZZ_ROUNDS", 200))
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2.5,
    10**400,
    float("nan"),
    1e308,
    "",
    "w1",
    "w2",
    "root",
    "\ud800",
    [],
    [[]],
    {},
    {"a": []},
]
ODD += ["prompt", "delegate", "tool_call", "tool_result", "approval", "usage", "error", "message"]
ODD += [json.loads("[" * depth + "]" * depth) for depth in (95, 600)]
FIELDS = (
    "type run seq child agent id call calls name args status text skill cost_usd input_tokens model message"
)
CHECKS = [
    Check("called", {"tool": "a*", "args": {"n": {"min": 1, "matches": "1"}}, "by": "x"}),
    Check("not_called", {}),
    Check("order", [{"tool": "a"}, {"gated": True}]),
    Check("event", {"type": "*", "text": {"contains": "9"}, "times": {"min": 99}}),
    Check("skill_loaded", "none"),
]


def mutated(random):
    trees = [random_tree(random, random.choice(["", f"r{n}"])) for n in range(random.randint(1, 2))]
    events = [event for tree in trees for event in flat(tree)]
    for _ in range(random.randint(0, 4)):
        event, how = random.choice(events), random.random()
        if how < 0.6:
            event[random.choice([*event, *FIELDS.split()])] = random.choice(ODD)
        elif how < 0.8:
            event.pop(random.choice([*event, "type"]), None)
        else:
            events.insert(random.randrange(len(events)), dict(event))
    data = bytearray(lines(*events).encode())
    for _ in range(random.choice([0, 0, 1, 3])):
        at = random.randrange(len(data) + 1)
        data[at : at + random.choice([0, 1, 40])] = random.choice(
            [b"", b"\n", b"\r", b'"', random.randbytes(2)]
        )
    return bytes(data)


def use(tree):
    """All that happens to a trace once it has been read."""
    runs = Redactor([("A_KEY", "some-secret")]).value(tree.runs)
    seen = observe(Tree(tree.root, records.part(records.seal({}, runs), "body")))
    unusable(seen)
    return [str(check_trace(check, seen, Masks(None, Redactor([])))) for check in CHECKS]


def test_nothing_but_a_named_fault_comes_of_a_mutated_stream():
    kept = refused = 0
    for seed in range(ROUNDS):
        data = mutated(Random(seed))
        recording = read_recording(data, "file")
        assert recording.traces or recording.faults, seed
        assert all(str(fault).startswith("file") for fault in recording.faults), seed
        for found in recording.traces:
            use(found.tree)
        try:
            use(build_tree(parse_events(data.decode("utf-8", "replace"))))
            kept += 1
        except TraceError:
            refused += 1
    assert min(kept, refused) > ROUNDS / 10


def test_a_trace_with_a_torn_line_is_never_kept():
    for seed in range(ROUNDS // 2):
        random = Random(seed)
        trees = [random_tree(random, random.choice(["", f"r{n}"]), f"w{n}.", f"Task {n}") for n in range(3)]
        rows = [(tree, json.dumps(event)) for tree in trees for event in flat(tree)]
        torn, text = rows[at := random.randrange(len(rows))]
        rows[at] = torn, text[: random.randrange(1, len(text))]
        recording = read_recording(lines(*(text for _, text in rows)).encode(), "file")
        assert any(fault.line == at + 1 for fault in recording.faults), seed
        for found in recording.traces:
            if any(event["type"] == "prompt" for event in found.tree.runs[found.tree.root]):
                assert found.tree in trees and found.tree != torn, seed
