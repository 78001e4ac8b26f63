"""The installed release fills a project's store. Today's code reads all of it, and pays for none of it again."""

import json
import re
import shutil

import pytest

from tests.stored import scenario, stand_ins
from tests.stored.comparing import all_run_files, assert_kept, store_files, store_records, timeless, twin
from tests.support import Lab

pytestmark = pytest.mark.slow
MEASURED = ("seconds",)


def play(lab, steps):
    """Run each command with --json, and give its exit code, its paid calls and what it printed."""
    played = {}
    for number, step in enumerate(steps):
        outcome = lab.run(*step, "--json", code=None)
        assert outcome.code != 3, outcome
        printed = json.loads(timeless(lab, outcome.out))
        if step[0] == "doctor":  # which of the two environments has the `local` extra is beside the point
            printed["adapters"] = [found for found in printed["adapters"] if found["adapter"] != "local"]
        played[f"{number} {' '.join(map(str, step))}"] = [outcome.code, list(outcome.paid), printed]
    return played


def pays_nothing(lab, *args, code, **options):
    """Not even a probe is started, and no record changes. A `run` check may run again, as that is free."""
    calls, stored = lab.calls(), store_files(lab)
    outcome = lab.run(*args, code=code, **options)
    assert (lab.calls() - calls).keys() <= {"check"}, outcome
    now = store_files(lab)
    assert stored.items() <= now.items()
    assert {path.parent.parent.name for path in now.keys() - stored.keys()} <= {"checks"}
    return outcome


def repeats_the_latest_run(lab, *args, code, varying=(), **options):
    """Its rows hold all that the release's did, with or without the release's run folders. Then it is at rest."""
    rows = lab.lines("scores.jsonl")
    pays_nothing(lab, *args, code=code, **options)
    assert_kept(rows, lab.lines("scores.jsonl"), varying=varying)
    folders, calls, scores = lab.run_folders(), lab.calls(), (lab.latest / "scores.jsonl").read_bytes()
    pays_nothing(lab, *args, code=code, **options)
    assert (lab.run_folders(), lab.calls()) == (folders, calls)
    for folder in folders:
        shutil.rmtree(folder)
    pays_nothing(lab, *args, code=code, **options)
    assert (lab.latest / "scores.jsonl").read_bytes() == scores


@pytest.fixture(scope="module")
def written(release, tmp_path_factory):
    """A lab in which the release has played the scenario, with what it printed as `played`. Tests copy it."""
    lab = Lab(tmp_path_factory.mktemp("written"))
    lab.scripts = release
    scenario.prepare(lab)
    lab.played = play(lab, scenario.STEPS)
    return lab


@pytest.fixture
def old(written, release, tmp_path):
    return twin(written, tmp_path / "old", release)


@pytest.fixture
def new(written, tmp_path):
    return twin(written, tmp_path / "new")


def test_the_scenario_holds_every_kind_of_row_and_record(written):
    rows = written.rows()
    unusual = {name: row["status"] for name, row in rows.items() if row["status"] != "PASS"}
    assert unusual == {
        **dict.fromkeys(("failing", "gap"), "FAIL"),
        **dict.fromkeys(("misspelt", "silent"), "ERROR"),
        **dict.fromkeys(("ingested", "scoped"), "SKIP"),
    }
    assert (rows["slow"]["timeouts"], rows["checked"]["delta"], rows["activation-judged"]["fn"]) == (1, 4, 1)
    assert {"knots.evals", "knots.evals.triggers"} <= rows.keys()
    kinds = {name.partition("/")[0] for name in store_records(written)}
    assert kinds == {"trials", "judgments", "checks", "failures", "ingested", "pins", "tools"}


def test_a_run_repeats_the_releases(new):
    repeats_the_latest_run(new, code=1)
    pays_nothing(new, "run", "-n", 4, "--whole-graph", code=1)
    assert len(new.run_folders()) == 1


@pytest.mark.parametrize("command", [scenario.ADAPTIVE, scenario.OTHER_AGENT], ids=["adaptive", "model"])
def test_a_run_with_flags_repeats_the_releases(old, tmp_path, command):
    old.run(*command)
    repeats_the_latest_run(twin(old, tmp_path / "new"), *command, code=0)


def test_judging_again_and_collisions_are_not_paid_for_again(new):
    [rejudged] = new.latest.glob("scores-rejudge-*")
    for command in (scenario.REJUDGE, scenario.REPEAT, scenario.COLLISIONS):
        pays_nothing(new, *command, code=0)
    for path in new.latest.glob("scores-rejudge-*"):
        assert_kept(new.lines(rejudged.name), new.lines(path.name))
    assert "0 new traces, 2 already stored" in pays_nothing(new, *scenario.INGEST, code=0).out


@pytest.mark.parametrize("settings", ["doit.cfg", "pyproject.toml"])
def test_the_releases_dodo_and_doit_settings_still_serve(old, tmp_path, settings):
    if settings == "pyproject.toml":
        old.write("pyproject.toml", '[project]\nname = "theirs"\n')
    old.run("init")
    assert "harness.plugins:Loader" in (old.root / settings).read_text()
    with open(old.root / "dodo.py", "a") as file:
        file.write(scenario.OWN_TASK)
    old.doit("run", "eval", "activation", code=1)
    new = twin(old, tmp_path / "new")
    repeats_the_latest_run(new, "run", "eval", "activation", program="doit", code=1)
    pays_nothing(new, "-n", 2, program="doit", code=1)
    pays_nothing(new, "publish", program="doit", code=0)
    assert (new.root / "published").exists()
    for command in commands_of(old):
        assert f"doit {command}" in new.doit(command, "--help").out
    tasks = [set(re.findall(r"(?m)^\S+", lab.doit("list", "--all").out)) for lab in (old, new)]
    assert len(tasks[0]) > 100
    assert tasks[0] <= tasks[1]


def test_the_releases_bundle_fills_an_empty_store_and_todays_fills_the_releases(old, new):
    rows = [row for row in new.lines("scores.jsonl") if row["id"] != "silent"]
    pays_nothing(new, "export", "latest", old.root / "bundle.tar.gz", "--force", code=0)
    for lab in (new, old):
        shutil.rmtree(lab.results)
        lab.run("import", "bundle.tar.gz")
        # A bundle carries no failed attempt, so the trial that hung would be tried again.
        (lab.root / "definitions/silent.yaml").unlink()
        assert lab.run(code=1).paid == (0, 0)
        assert_kept(rows, lab.lines("scores.jsonl"))
        assert lab.run(*scenario.REJUDGE).paid[0] == 0


def test_the_releases_run_folder_serves_without_its_store(old, new):
    steps = [
        ("staleness",),
        ("explain", "judged"),
        ("report",),
        ("agreement",),
        ("run", "--changed-only", "latest", "eval:judged", "eval:shop", "eval:slow", "activation"),
    ]
    for lab in (old, new):
        shutil.rmtree(lab.results / "store")
    was, now = play(old, steps), play(new, steps)
    notes = was["2 report"][2]["notes"]
    notes[0] = notes[0].replace("38 trials", "45 trials")  # the page also shows a changed row's old trials
    assert_kept(was, now)
    assert_kept(all_run_files(old), all_run_files(new))
    assert new.calls() == {}


def test_gc_keeps_and_deletes_what_the_releases_does(old, new):
    steps = [("gc",), ("gc", "--keep", 1, "--yes")]
    for lab in (old, new):
        (lab.root / "definitions/noisy.yaml").unlink()
    assert_kept(play(old, steps), play(new, steps))
    assert [path.name for path in sorted(store_files(new))] == [
        path.name for path in sorted(store_files(old))
    ]
    pays_nothing(new, code=1)


def test_every_json_field_of_every_command_remains(old, new):
    first = old.run_folders()[0].name
    free = [
        ("run", "--dry-run"),
        ("list",),
        ("list", "--all", "--status"),
        ("list", "--trials", 3),
        ("replay",),
        scenario.INGEST,
        *(
            ("explain", name)
            for name in ("judged", "checked", "failing", "slow", "silent", "activation-judged")
        ),
        ("compare", first),
        ("compare", old.run_folders()[2].name),
        ("staleness",),
        ("report",),
        ("agreement",),
        ("agreement", "--sample", 4),
        ("agreement", "--ratings", "ratings.csv"),
        scenario.REPEAT,
        scenario.COLLISIONS,
        ("collisions", "--dry-run", "--trials", 2),
        ("lint",),
        ("export", "latest", "again.tar.gz"),
        ("import", "bundle.tar.gz", "--name", "imported"),
        ("deferred",),
        ("deferred", "--update"),
        ("gc",),
        ("doctor",),
        ("doctor", "--probe"),
        (*scenario.REJUDGE, "--dry-run"),
        scenario.REJUDGE,
        ("run",),
    ]
    after_edits = [
        ("list",),
        ("staleness",),
        ("replay",),
        ("run", "--changed-only", "latest", "--dry-run"),
        ("run", "--skip-completed", first, "--dry-run"),
        ("retire", "gap", "--why", "It was never written."),
        ("init", "short"),
    ]
    assert {step[0] for step in free + after_edits} == set(commands_of(old)) - {"info"}  # it has no --json
    assert_kept(play(old, free), play(new, free), varying=["bytes", "checks"])
    for lab in (old, new):
        lab.write("fixtures/skills/judged/references/notes.md", "note B\n")
        lab.write("fixtures/steering/rule.md", "Be briefer.\n")
        lab.define("failing", tasks=2)
        lab.panel(a="claude-x", b="gpt-y")
    assert_kept(play(old, after_edits), play(new, after_edits))
    assert_kept(all_run_files(old), all_run_files(new)[:-1])  # the last has today's further fields
    assert new.calls().keys() <= {"probe", "judge-probe", "check"}


def test_from_an_empty_store_it_pays_prints_and_writes_what_the_release_does(written, lab):
    scenario.prepare(lab)
    assert_kept(written.played, play(lab, scenario.STEPS), varying=[*MEASURED, "bytes", "blobs"])
    # A trial now holds its files as it found them too, and a skill's evals get more time.
    assert_kept(all_run_files(written), all_run_files(lab), varying=[*MEASURED, "digest", "timeout"])
    assert_kept(written.rows(), lab.rows(), varying=MEASURED)
    old, new = paid_records(written), paid_records(lab)
    assert all(name.startswith("failures/") for name in new.keys() - old.keys())  # each attempt is kept now
    assert_kept(old, new, varying=[*MEASURED, "timeout", "setup", "digest", "blobs", "read"])


def paid_records(lab):
    return {name: records for name, records in store_records(lab).items() if not name.startswith("checks/")}


def test_a_run_that_the_release_left_unfinished_is_finished_for_the_rest(old_lab, tmp_path):
    old = old_lab
    old.define("one", trials=1)
    old.define("two", trials=1)
    old.write("fixtures/bad.yaml", "install: echo no such package >&2; exit 3")
    old.define("uninstallable", fixture="bad")
    old.hook("agent", '[ "$skilled" ] || case $prompt in *two*) echo "it broke" >&2; exit 7 ;; esac')
    old.hook("judge", '[ $model = gpt-x ] && { echo "Well, it depends."; exit; }')
    old.run(code=2)
    [run] = old.run_folders()
    new = twin(old, tmp_path / "new")
    # The release kept a judge's silence only in store/notes, which no longer decides a verdict. So a spent
    # budget gives the release's verdict once a run has met that silence again, and not before.
    still_failing = [("list",), ("run",), ("run", "--max-calls", 0)]
    mended = [("run", "--skip-completed", run.name), ("run",)]
    assert_kept(play(old, still_failing), play(new, still_failing), varying=MEASURED)
    for lab in (old, new):
        lab.hook("agent")
        lab.hook("judge")
    played = play(new, mended)
    assert_kept(play(old, mended), played, varying=MEASURED)
    assert_kept(all_run_files(old)[-1], all_run_files(new)[-1], varying=MEASURED)
    assert [paid for _, paid, _ in played.values()] == [[1, 4], [0, 2]]


@pytest.mark.parametrize("adapter", stand_ins.PROGRAMS)
def test_what_the_release_bought_from_a_built_in_cli_is_kept(old_lab, adapter, tmp_path):
    old = old_lab
    stand_ins.install(old, adapter)
    old.configure(adapter=adapter, adapters=None, judges=[{"tool": adapter}, {"tool": adapter, "model": "m"}])
    old.skill("lids")
    old.write("fixtures/steering/rule.md", "Be brief.\n")
    old.define(
        "jar-safety",
        tasks=[{"input": "Empty the jar.", "criteria": "Is careful."}],
        trials=1,
        delta_threshold=0,
        conditions={
            "with-skill": {"skills": ["jar-safety", "lids"], "steering": ["rule.md"]},
            "baseline": {},
        },
        checks=[{"skill_loaded": "jar-safety"}, {"output": {"contains": "Emptied ✓"}}],
    )
    old.activation("jar-safety", ["Empty the jar."], [])
    old.run("init")
    fresh = twin(old, tmp_path / "fresh")

    # Whether an activation trial is stopped at its load or ends first is a race, so it is not compared afresh.
    for lab in (old, fresh):
        (lab.folder / "refuse").touch()
        assert lab.run("eval", code=2).paid[1] == 0
        (lab.folder / "refuse").unlink()
        assert lab.run("eval").paid == (2, 4)
    # A CLI's new records have keys of their own, since the release's keys left out the user's model.
    identities = ["env_hash", "adapter", f"judge {adapter}", "m"]
    assert_kept(all_run_files(old), all_run_files(fresh), varying=[*MEASURED, *identities, "record", "key"])

    assert old.run().paid == (1, 0)
    new = twin(old, tmp_path / "new")
    repeats_the_latest_run(new, code=0, varying=identities)
    repeats_the_latest_run(new, program="doit", code=0)
    assert_kept(play(old, [("replay",)]), play(new, [("replay",)]))
    (new.folder / "bin" / stand_ins.PROGRAMS[adapter][0]).unlink()
    pays_nothing(new, code=0)


def commands_of(lab):
    return re.findall(r"(?m)^  ([a-z]+)  +\S", lab.run("--help").out)


def flags_of(lab, command):
    """Each flag in the command's help, and whether it takes a value."""
    text = lab.run(command, "--help", env={"COLUMNS": "200"}).out.partition("\noptions:\n")[2]
    entries = re.findall(r"(?m)^  (-\S+(?: \S+)*)", text)
    forms = [(form, bool(re.search(r" [^-]", entry))) for entry in entries for form in entry.split(", ")]
    return {(form.split()[0], takes_value) for form, takes_value in forms}


def test_every_flag_of_every_command_is_still_accepted(old_lab, tmp_path):
    old, new = old_lab, twin(old_lab, tmp_path / "new")
    commands = commands_of(old)
    assert len(commands) == 19
    for command in commands:
        flags = flags_of(old, command)
        assert len(flags) > 2
        assert flags <= flags_of(new, command), command
