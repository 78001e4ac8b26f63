"""Earlier runs through the API: paths start from `project`, whatever the working directory holds."""

from tests.api.test_api import python


def test_a_runs_name_is_not_looked_for_in_the_working_directory(lab):
    lab.define(trials=1)
    outcome = python(
        lab,
        """
        import os, shutil
        first = harness.run(project="../project")
        name = first.folder.name
        shutil.copytree(first.folder, name)
        shutil.copytree(first.folder, "only-here")
        shutil.copytree(first.folder, f"elsewhere/{name}")
        for given in (name, f"results/{name}", "results/latest"):
            assert harness.read_run(given, project="../project").folder == first.folder
        assert harness.run(project="../project", judge_only=name).scores.is_relative_to(first.folder)
        for given in ("only-here", "elsewhere/latest"):
            try:
                print(harness.read_run(given, project="../project").folder)
            except harness.UsageError as error:
                assert "there is no run" in str(error)
        """,
    )
    assert (outcome.text, outcome.paid) == ("", (2, 6))


def test_a_command_says_a_runs_name_as_it_was_given(lab):
    lab.define()
    assert '"definitions" is not a run folder' in lab.run("staleness", "definitions", code=3).err


def test_the_result_has_the_notes_that_the_command_says_on_the_way(lab):
    lab.define(trials=1)
    outcome = python(
        lab,
        """
        harness.run(project=root)
        for dry_run in (True, False):
            print(*harness.run(project=root, changed_only="latest", dry_run=dry_run).notes)
        """,
    )
    preview, carried = outcome.out.splitlines()
    assert preview.startswith("Not counted below")
    assert carried.startswith("Carrying 1 unchanged row")
