"""Too little memory, or too few threads, ends in one clear message, and costs no call."""

import json
import weakref

import pytest

from harness.execution.exhaustion import giving_back
from tests.growth.breaking import breaking

pytestmark = pytest.mark.slow


def within(megabytes):
    return ["/bin/sh", "-c", f'ulimit -v {megabytes * 1024} && exec "$@"', "sh"]


def test_three_large_traces_that_do_not_fit_are_paid_for_once(lab):
    call = {"type": "tool_call", "name": "read", "args": {"path": "a", "lines": [[1], [2], [3], [4]]}}
    lines = "".join(json.dumps(call | {"id": f"call-{number}"}) + "\n" for number in range(120_000))
    (lab.folder / "trace").write_text(lines)
    assert len(lines) > 13_000_000
    lab.events()
    lab.hook("agent", 'sleep 1; cat "$LAB/trace"')
    tasks = [{"input": "Read.", "checks": [{"output": {"contains": "GOOD"}}]}]
    lab.define(tasks=tasks, conditions={"with-skill": {"skills": ["one"]}}, delta_threshold=None)
    first = lab.run("-n", 3, code=None, before=within(400))
    fitted = len(lab.records("trials")) == 3  # only if each happened to be read after the last was stored
    assert (first.code, "error: out of memory" in first.err) == ((0, False) if fitted else (2, True))
    assert first.paid == (3, 0)
    assert lab.run("-n", 1).paid == (0, 0) and len(lab.records("trials")) == 3


def test_what_a_step_built_is_freed_before_its_lack_of_memory_is_raised():
    built = []

    def step():
        large = set()
        built.append(weakref.ref(large))
        raise MemoryError

    with pytest.raises(MemoryError) as raised:
        giving_back(step)
    assert raised.value and built[0]() is None


def test_32_calls_at_once_fit_in_1000_mb(lab):
    lab.define(tasks=6)
    lab.panel(a="claude-x")
    lab.hook("agent", "sleep 1")
    assert lab.run("-n", 32, before=within(1000)).paid == (36, 36)


def test_gc_of_large_traces_fits_in_400_mb(lab):
    lab.hook("agent", "head -c 12000000 /dev/zero | tr '\\0' a")
    tasks = [{"input": "Read.", "checks": [{"output": {"contains": "GOOD"}}]}]
    lab.define(tasks=tasks, conditions={"with-skill": {"skills": ["one"]}}, delta_threshold=None)
    lab.run()
    lab.skill("one", "Use when asked for anything.")
    lab.run("--trials", 1)
    lab.run("gc", "--keep", 1, "--yes", before=within(400))
    assert len(lab.records("trials")) == 1 and lab.run("--trials", 1).paid == (0, 0)


def test_more_threads_than_fit_are_refused_before_any_call(lab):
    lab.define(tasks=8)
    refused = lab.run("-n", 128, code=2, before=within(1000))
    assert "error: out of threads" in refused.err and "(-n)" in refused.err and refused.paid == (0, 0)


@pytest.mark.parametrize("command", ["gc", "list", "run"])
def test_any_command_says_so(lab, command):
    lab.define(trials=1)
    lab.run()
    done = lab.run(command, code=2, env=breaking("harness.store.records", "verify", 3))
    assert done.err.startswith("error: out of memory.") and lab.run().paid == (0, 0)
