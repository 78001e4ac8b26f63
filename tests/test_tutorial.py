"""The tutorial, played as it is printed, on the embedded model."""

import re
import shutil
import subprocess

import pytest

from tests.support import REPOSITORY, SCRIPTS
from tests.test_examples import download_settings

STEP = re.compile(
    r"(?ms)as `(?P<path>[^`\n]+)`:\n\n```\w+\n(?P<text>.*?)^```|^```console\n(?P<session>.*?)^```"
)


def as_pattern(shown):
    """A pattern for the output that the page shows, in which "..." stands for any lines, or a part of one.

    Verdicts, effects and counts must be as shown. Scores may differ, since the model's answers do between CPUs.
    """
    lines = (r"(?:.*\n)*" if line == "..." else re.escape(line) + r"\n" for line in shown.splitlines())
    pattern = "".join(lines).replace(re.escape("..."), ".*")
    return re.sub(r"(\\[+-])?\d\\\.\d\d", lambda _: r"[+-]?\d\.\d\d", pattern)


def test_shown_output_must_match_line_for_line():
    pattern = as_pattern("...\n1 PASS (+4.00)\nRun folder: ...\n")
    assert re.fullmatch(pattern, "To do\n\n1 PASS (+3.33)\nRun folder: results/1\n")
    assert not re.fullmatch(pattern, "11 PASS (+4.00)\nRun folder: results/1\n")
    assert not re.fullmatch(pattern, "1 PASS (+4.00)\nRun folder: results/1\nwarning\n")


@pytest.mark.slow
def test_the_tutorial_gives_the_output_that_it_shows(lab):
    from harness.adapters.agents.local_weights import cache_folder

    (lab.folder / "bin/eval-harness").symlink_to(SCRIPTS / "eval-harness")
    (lab.folder / "home/.gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
    env = download_settings() | lab.env | {"EVAL_HARNESS_MODELS": str(cache_folder())}
    folder, code = lab.folder / "home", 0
    for step in STEP.finditer((REPOSITORY / "docs/tutorial.md").read_text("utf-8")):
        if step["path"]:
            (folder / step["path"]).write_text(step["text"], encoding="utf-8")
            continue
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", step["session"]):
            assert code == 0 or command == "echo $?", "the page must show an exit code that is not 0"
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
                continue
            done = subprocess.run(
                [shutil.which("sh"), "-c", f"exec 2>&1; (exit {code}); {command}"],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                encoding="utf-8",
            )
            print(f"$ {command}\n{done.stdout}")
            assert re.fullmatch(as_pattern(shown), done.stdout), f"{command} should print:\n{shown}"
            code = done.returncode
    assert code == 0
    skill = (folder / "skills/ticket-title/SKILL.md").read_text("utf-8")
    assert re.findall(r"(?m)^## (.*)", skill) == ["Privacy", "Format"]
    assert (folder / "results/latest/report.html").is_file()
