"""A stand-in for GitHub Actions, which plays a workflow's own commands and conditions in fresh clones.

It keeps GitHub's rules that the workflow rests on: a cache is seen by its own ref and from the default
branch's, and a fork's pull request gets no secrets.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.against.repositories import git
from tests.support import SCRIPTS

WORKFLOW = ".github/workflows/evals.yml"
MAIN, REPOSITORY = "refs/heads/main", "team/skills"
GH = """
import json, os, subprocess, sys
from pathlib import Path
words, file = sys.argv[1:], Path(os.environ["LAB"], "comments.json")
comments, place = json.loads(file.read_text()), next(w for w in words if w.startswith("repos/")).split("/")
if "--jq" in words:
    own = json.dumps([one for one in comments if one["on"] == place[4]])
    sys.exit(subprocess.run([JQ, words[words.index("--jq") + 1]], input=own.encode()).returncode)
body = Path(words[-1].removeprefix("body=@")).read_text()
if "PATCH" in words:
    comments[int(place[5])]["body"] = body
else:
    comments.append({"id": len(comments), "on": place[4], "user": {"login": "github-actions[bot]"}, "body": body})
file.write_text(json.dumps(comments))
"""


class GitHub:
    """Each event gives whether its run passed, and the calls that it paid for."""

    def __init__(self, lab, secrets, variables):
        jq, self.bash = (
            Path(os.environ.get("EVAL_HARNESS_TOOLS", ""), "bin/jq"),
            shutil.which("bash", path=os.defpath),
        )
        if not (jq.exists() and self.bash):
            pytest.skip("needs bash, and jq in EVAL_HARNESS_TOOLS")
        self.lab, self.runs, self.caches, self.secrets = lab, 0, [], secrets
        self.context = {"vars": variables}
        (lab.folder / "bin/eval-harness").symlink_to(SCRIPTS / "eval-harness")
        programs = {
            "python": '#!/bin/sh\nprintf "%s\\n" "$@" > "$LAB/pip"\n',
            "gh": f"#!{sys.executable}\nJQ = {str(jq)!r}{GH}",
        }
        for name, text in programs.items():
            (lab.folder / "bin" / name).write_text(text)
            (lab.folder / "bin" / name).chmod(0o755)
        stranger = {
            "id": 0,
            "on": "2",
            "user": {"login": "someone"},
            "body": "<!-- eval-harness --> Quoting.",
        }
        (lab.folder / "comments.json").write_text(json.dumps([stranger]))

    def comments(self, number):
        every = json.loads((self.lab.folder / "comments.json").read_text())[1:]
        return [one["body"] for one in every if one["on"] == str(number)]

    def push(self, before):
        return self._run(MAIN, {"before": before})

    def dispatch(self, **inputs):
        return self._run(MAIN, {}, inputs)

    def pull_request(self, number, branch, fork=False):
        head = {
            "sha": git(self.lab, "rev-parse", branch),
            "repo": {"full_name": "other/skills" if fork else REPOSITORY},
        }
        return self._run(
            f"refs/pull/{number}/merge", {"pull_request": {"number": number, "head": head}}, fork=fork
        )

    def _run(self, ref, event, inputs=None, fork=False):
        self.runs += 1
        self.ref, self.printed, self.artifact = ref, "", self.lab.folder / f"artifact {self.runs}"
        about = {"ref": ref, "ref_name": ref.split("/", 2)[2], "repository": REPOSITORY, "actor": "dev"}
        about |= {"run_id": self.runs, "run_attempt": 1, "base_ref": "" if ref == MAIN else "main"}
        github = about | {"event": event | {"repository": {"default_branch": "main"}}}
        self.context |= {"github": github, "inputs": inputs or {}, "secrets": {} if fork else self.secrets}
        before, jobs = self.lab.calls(), yaml.safe_load(git(self.lab, "show", f"main:{WORKFLOW}"))["jobs"]
        self.clone = self.lab.folder / f"clone {self.runs}"
        passed = self._job(jobs["evals"], self.clone)
        if self._value(jobs["comment"]["if"]) and self.artifact.exists():
            assert not fork and self._job(jobs["comment"], self.lab.folder / f"comment {self.runs}"), (
                self.printed
            )
        paid = self.lab.calls() - before
        print(self.printed)
        return passed, paid["agent"] + paid["judge"]

    def _value(self, expression):
        def look_up(path):
            found = self.context
            for name in path[0].split("."):
                found = found.get(name, "") if isinstance(found, dict) else ""
            return repr(found)

        code = (
            expression.removeprefix("${{")
            .removesuffix("}}")
            .replace("!cancelled()", "True")
            .replace("always()", "True")
        )
        code = code.replace("&&", " and ").replace("||", " or ")
        return eval(re.sub(r"(?<![\w/.-])(github|inputs|vars|secrets)\.[\w.]+", look_up, code).strip())

    def _filled(self, text):
        def shown(match):
            value = self._value(match[0])
            return str(value).lower() if isinstance(value, bool) else str(value)

        return re.sub(r"\$\{\{.*?\}\}", shown, str(text))

    def _job(self, job, folder):
        folder.mkdir()
        passed, start = True, job.get("defaults", {}).get("run", {}).get("working-directory", ".")
        for step in job["steps"]:
            condition = step.get("if", "True")
            if not self._value(condition) or not (passed or re.search("always|cancelled", condition)):
                continue
            if "run" not in step:
                given = {name: self._filled(value) for name, value in step.get("with", {}).items()}
                self._action(step["uses"].partition("@")[0], given, folder)
                continue
            env = self.lab.env | {name: self._filled(value) for name, value in step.get("env", {}).items()}
            env["GITHUB_STEP_SUMMARY"] = str(self.lab.folder / "summary.md")
            command = [self.bash, "-eo", "pipefail", "-c", step["run"]]
            cwd = folder / step.get("working-directory", start)
            done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
            self.printed += done.stdout + done.stderr
            passed = passed and not done.returncode
        return passed

    def _action(self, name, given, folder):
        if name == "actions/checkout":
            assert given["fetch-depth"] == "0"
            git(self.lab, "clone", "-q", ".", folder)
            git(self.lab, "checkout", "-q", "--detach", given["ref"] or "origin/main", cwd=folder)
        elif name == "actions/cache/restore":
            seen = [one for scope in (self.ref, MAIN) for one in reversed(self.caches) if one[0] == scope]
            if kept := next((path for _, key, path in seen if key.startswith(given["restore-keys"])), None):
                shutil.copytree(kept, folder / given["path"], dirs_exist_ok=True)
        elif name == "actions/cache/save" and (folder / given["path"]).exists():
            self.caches.append((self.ref, given["key"], folder / given["path"]))
        elif name == "actions/upload-artifact":
            for path in filter(Path.is_file, (folder / line for line in given["path"].splitlines())):
                self.artifact.mkdir(exist_ok=True)
                shutil.copy(path, self.artifact)
        elif name == "actions/download-artifact":
            shutil.copytree(self.artifact, folder, dirs_exist_ok=True)
