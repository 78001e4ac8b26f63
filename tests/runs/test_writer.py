"""A program that calls the API outlives its runs, so a writer must let go of its folder however a run ends."""

from tests.api.test_api import python
from tests.runs.earlier_runs import small


def test_a_folder_that_could_not_be_completed_can_be_resumed_by_the_same_program(lab):
    small(lab, "one")
    outcome = python(
        lab,
        """
        from unittest import mock
        with mock.patch("harness.runs.writing.contents.Contents.add", side_effect=OSError("disk full")):
            failed = harness.run(project=root)
        assert failed.exit_code == 2 and "could not be written" in failed.errors[0]
        resumed = harness.run(project=root, skip_completed="latest")
        assert [row.status for row in harness.read_run(resumed.folder).rows] == ["PASS"]
        """,
    )
    assert outcome.paid == (2, 2)
