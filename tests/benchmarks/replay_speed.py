"""The CPU time of replaying 1,000 traces of 50 events, beside that of parsing the same JSON.

    python -m tests.benchmarks.replay_speed

A scripted agent records 100 tasks of 10 trials, and each task has five checks. Start-up is the replay of a
project with one trace. Every figure is the least of several runs.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.support import Lab

TASKS, TRIALS, REPEATS = 100, 10, 7
CHECKS = [
    {"called": {"tool": "read", "args": {"limit": {"min": 1}}, "by": "worker"}},
    {"not_called": {"tool": "smash*"}},
    {"order": [{"tool": "search"}, {"tool": "edit"}]},
    {"event": {"type": "delegate", "times": {"min": 2}}},
    {"output": {"matches": "^GOOD"}},
]


def events():
    """With the prompt and the answer, 50."""
    for run, calls in (None, 7), ("w1", 8), ("w2", 7):
        place = {"run": run} if run else {}
        if run:
            yield {"type": "delegate", "child": run, "agent": "worker"}
        for number in range(calls):
            name, call = ("search", "read", "edit")[number % 3], f"call_{number}"
            args = {"path": f"src/module_{number}.py", "limit": 40 + number}
            yield {**place, "type": "tool_call", "id": call, "name": name, "args": args}
            output = f"def handler_{number}(request):\n    return respond(request)\n"
            yield {**place, "type": "tool_result", "call": call, "output": output, "status": "ok"}
    yield {"type": "skill_load", "skill": "one"}
    yield {"type": "usage", "input_tokens": 900, "output_tokens": 40, "cost_usd": 0.003}


def recorded(folder, tasks, trials):
    folder.mkdir()
    lab = Lab(folder)
    lab.events()
    (folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events()))
    lab.hook("agent", 'cat "$LAB/events"')
    lab.define(
        tasks=[{"input": f"Mend module {number}."} for number in range(tasks)],
        conditions={"with-skill": {"skills": ["one"]}},
        delta_threshold=None,
        checks=CHECKS,
        trials=trials,
    )
    lab.run("-n", 4)
    return lab


def cpu_of_replay(lab, tasks):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    assert f"\n{tasks}/{tasks} scored\n" in lab.run("replay").out
    return spent() - before


def cpu_of_parsing(texts):
    before = time.process_time()
    for text in texts:
        json.loads(text)
    return time.process_time() - before


def measure() -> dict:
    """CPU seconds. `ratio` is against the events as lines; `ratio_to_records`, the stored files whole."""
    with tempfile.TemporaryDirectory() as folder:
        full, least = recorded(Path(folder, "full"), TASKS, TRIALS), recorded(Path(folder, "least"), 1, 1)
        records = [path.read_text() for path in full.records("trials")]
        runs = [json.loads(record)["body"]["runs"] for record in records]
        lines = [json.dumps(event) for trace in runs for own in trace.values() for event in own]
        rounds = [
            (
                cpu_of_replay(full, TASKS),
                cpu_of_replay(least, 1),
                cpu_of_parsing(lines),
                cpu_of_parsing(records),
            )
            for _ in range(REPEATS)
        ]
    total, start_up, parse, parse_records = map(min, zip(*rounds, strict=True))
    figures = {
        "start_up": start_up,
        "replay": total - start_up,
        "parse": parse,
        "parse_records": parse_records,
        "ratio": (total - start_up) / parse,
        "ratio_to_records": (total - start_up) / parse_records,
    }
    return {"traces": len(records), "events": len(lines), **{k: round(v, 3) for k, v in figures.items()}}


if __name__ == "__main__":
    json.dump(measure(), sys.stdout, indent=2)
