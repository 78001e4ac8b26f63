"""The Python API, from a program of its own that has the lab's PATH and HOME."""

import json
import re
import textwrap

from tests.support import REPOSITORY


def python(lab, script, **options):
    """Run `script` outside the project, whose path it has as `root`."""
    head = f"import json, harness\nroot = {str(lab.root)!r}\n"
    return lab.run("-c", head + textwrap.dedent(script), program="python", cwd=lab.folder / "home", **options)


def test_run_gives_the_commands_rows_and_prints_nothing(lab):
    lab.define()
    lab.define("two", threshold=5.5)
    outcome = python(
        lab,
        """
        import os, signal
        def state():
            return [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)], os.getcwd()
        before = state()
        assert harness.plan(["eval:one"], project=root, trials=2).agent_calls == 4
        result = harness.run(["eval:one"], project=root, workers=4, trials=2, junit="junit.xml")
        assert (result.exit_code, result.rows[0].delta, result.rows[0].task_scores[0].scores) == (0, 3, [5, 5])
        assert result.calls.made == {"agent": 4, "judge": 12}
        assert harness.read_run(result.folder).rows == harness.read_run(project=root).rows == result.rows
        assert [line.status for line in harness.plan(project=root, trials=2).definitions] == ["CURRENT", "NEW"]
        assert harness.run("eval:one", project=root, trials=2).calls.reused == {"agent": 4, "judge": 12}
        both = harness.run(project=root, trials=2)
        assert (both.exit_code, harness.read_run(both.folder).exit_code, both.summary["failed"]) == (1, 1, 1)
        assert state() == before
        with open(root + "/rows.json", "w") as file:
            json.dump([row.to_json() for row in both.rows], file)
        """,
    )
    assert (outcome.text, outcome.paid) == ("", (8, 24))
    assert (
        json.loads((lab.root / "rows.json").read_text())
        == lab.run("--json", "--trials", 2, code=1).json["rows"]
    )
    assert 'name="one"' in (lab.root / "junit.xml").read_text()


def test_every_flag_of_the_commands_is_a_keyword():
    from harness.api.options import Options, PlanOptions, RunOptions
    from harness.cli.main import parser_for

    only_for_the_terminal = {"help", "json", "status", "quiet", "reporter"}
    doits_own = {"always_execute", "continue", "verbosity", "parallel_type"}
    for command, model in (("run", RunOptions), ("list", PlanOptions), ("replay", Options)):
        flags = {action.dest for action in parser_for(command, "doit")[0]._actions}
        assert flags - only_for_the_terminal - doits_own == set(model.model_fields)


def test_errors_are_typed_and_leave_the_next_call_unharmed(lab):
    lab.define(trials=1)
    outcome = python(
        lab,
        """
        for flags in (
            {"targets": ["eval:none"]}, {"trails": 2}, {"trials": 0}, {"project": "nowhere"}, {"targets": "on"},
            {"shard": "3/2"}, {"changed_only": "a", "judge_only": "b"}, {"judge_only": "gone"}, {"max_cost": 1},
        ):
            try:
                harness.run(**{"project": root} | flags)
            except harness.UsageError as error:
                print(error)
        print(harness.run(project=root).exit_code)
        """,
    )
    expected = [
        "matches no definition",
        'Did you mean "trials"?',
        "trials: ",
        "no folder nowhere",
        "not a command, a task",
        "I/N",
        "not allowed with",
        'no run "gone"',
        "reports no cost",
        "0",
    ]
    for words, line in zip(expected, outcome.out.splitlines(), strict=True):
        assert words in line
    assert outcome.paid == (2, 6)


def test_threads_pay_once_between_them(lab):
    lab.define()
    lab.define("two")
    outcome = python(
        lab,
        """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            targets = ["eval:one", "eval:two", "eval:one", "eval"]
            results = list(pool.map(lambda target: harness.run(target, project=root, workers=2), targets))
        assert [[row.id for row in result.rows] for result in results] == [["one"], ["two"], ["one"], ["one", "two"]]
        assert all(result.exit_code == 0 and harness.read_run(result.folder).rows == result.rows for result in results)
        assert sum(result.calls.made["agent"] for result in results) == 12
        """,
    )
    assert (outcome.text, outcome.paid) == ("", (12, 36))


def test_an_interrupted_run_ends_its_own_calls_and_the_next_goes_on(lab):
    lab.define(trials=1)
    lab.hook("agent", 'if [ ! "$skilled" ] && mkdir "$LAB/once"; then kill -INT $HOST; sleep 600; fi')
    outcome = python(
        lab,
        """
        import os, subprocess
        os.environ["HOST"] = str(os.getpid())
        bystander = subprocess.Popen(["sleep", "600"], start_new_session=True)
        try:
            harness.run(project=root, workers=2)
        except KeyboardInterrupt:
            print("interrupted")
        print(harness.run(project=root, skip_completed="latest").rows[0].status, bystander.poll())
        bystander.kill()
        """,
    )
    assert outcome.out.split() == ["interrupted", "PASS", "None"]


def test_replay_and_a_dry_run(lab):
    tasks = [{"input": "Go.", "checks": [{"output": {"contains": "GOOD"}}]}]
    lab.define(tasks=tasks, trials=1)
    outcome = python(
        lab,
        """
        preview = harness.run(project=root, dry_run=True)
        assert (preview.rows, preview.folder, preview.definitions[0].agent_calls) == ([], None, 2)
        harness.run(project=root)
        replayed = harness.replay(["eval:one"], project=root)
        assert (replayed.exit_code, [case.outcome for case in replayed.cases]) == (0, ["passed"])
        """,
    )
    assert (outcome.text, outcome.paid) == ("", (2, 0))


def test_the_manuals_example_makes_each_definition_a_pytest_case(lab):
    blocks = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/commands.md").read_text(), re.S)
    lab.write("test_skills.py", next(block for block in blocks if "pytest" in block))
    lab.define("good", trials=1)
    lab.define("bad", trials=1, threshold=5.5)
    lab.define("gap", trials=1, threshold=5.5, known_gap="not yet")
    lab.define("elsewhere", adapters=["codex"])
    outcome = lab.run("-p", "no:xdist", "-p", "no:cacheprovider", "-v", "--tb=line", program="pytest", code=1)
    verdicts = dict(re.findall(r"test_definition\[eval:(\w+)\] (\w+)", outcome.out))
    assert verdicts == {"good": "PASSED", "bad": "FAILED", "gap": "XFAIL", "elsewhere": "SKIPPED"}
    assert outcome.paid == (6, 18)
