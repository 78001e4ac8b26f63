"""A live stream is flat and a stored trace is a tree. Both must give one observation."""

from random import Random

import pytest

from harness.adapters.jobs import Job, JobResult
from harness.adapters.outcome import interpret
from harness.adapters.protocol import Reply
from harness.store.store import Store
from harness.store.trials import Trial, save_ingested
from harness.trace.events import parse_events
from harness.trace.observation import observe
from harness.trace.recordings import read_recording
from harness.trace.tree import TraceError, build_tree
from tests.checks.traces import delegate, flat, lines, message, prompt, random_tree


def live(events):
    return interpret(Job("agent", "", None, 1), JobResult(Reply(parse_events(lines(*events))), [], 0), "")


def ingested(events):
    recording = read_recording(lines(*events).encode(), "file")
    assert not recording.faults
    return [observe(found.tree) for found in recording.traces]


def test_a_flat_stream_a_shuffled_one_and_the_stored_tree_agree(tmp_path):
    deepest = 0
    for seed in range(100):
        random = Random(seed)
        tree = random_tree(random, random.choice(["", "main"]))
        stream = list(flat(tree))
        seen = live([{key: value for key, value in event.items() if key != "seq"} for event in stream])
        saved = save_ingested(Store(tmp_path), f"{seed:040}", "", seen, sees=[], source="events")
        stored, _ = Trial(Store(tmp_path).read(saved.record.address)).load()
        shuffled = random.sample(stream, len(stream))
        walked = [{"run": run, **event} if run else event for run, event in tree.walk()]
        assert seen == stored == observe(tree) == live(shuffled) == live(walked), seed
        assert ingested(shuffled) == [seen], seed

        # Agreeing is not enough: they could all be wrong alike.
        expected = []
        for event in (event for event in stream if event["type"] == "tool_call"):
            own = tree.runs[run := event.get("run", "")]
            status = next((e["status"] for e in own if e.get("call") == event["id"]), None)
            gated = status == "denied" or any(event["id"] in e.get("calls", ()) for e in own)
            expected.append((run, event["name"], event["args"], status, gated))
        assert [(c.run, c.name, c.args, c.status, c.gated) for c in stored.calls] == expected, seed
        assert stored.answer == f"from {tree.root}"
        assert list(stored.skills) == [event["skill"] for event in stream if event["type"] == "skill_load"]
        assert (stored.usage.input_tokens or 0) == sum(event.get("input_tokens", 0) for event in stream)
        deepest = max(
            deepest, sum(event["type"] == "delegate" and "w" in event.get("run", "") for event in stream)
        )
    assert deepest > 2


def test_the_traces_of_one_file_come_apart_as_they_went_in():
    for seed in range(30):
        random = Random(seed)
        appended = [random_tree(random, "", "w", f"Task {n}") for n in range(3)]  # children's names repeat
        assert ingested([event for tree in appended for event in flat(tree)]) == list(map(observe, appended))
        named = [random_tree(random, f"r{n}", f"r{n}.", f"Task {n}") for n in range(3)]
        mixed = [event for tree in named for event in flat(tree)]
        random.shuffle(mixed)
        assert sorted(ingested(mixed), key=lambda seen: seen.prompt) == list(map(observe, named)), seed


def test_nesting_has_a_limit_and_needs_no_recursion():
    def chain(depth):
        return [prompt("p"), *(delegate(f"w{n + 1}", run=(n and f"w{n}") or None) for n in range(depth))]

    assert len(observe(build_tree([*chain(200), message(run="w200")])).agents) == 201
    with pytest.raises(TraceError, match="deeper than the limit of 200"):
        build_tree(chain(5000))
