"""An adapter from another package, which is in the folder `acme`."""

import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PACKAGE = Path(__file__).with_name("acme")
LICENCE = "licensed-to-4711"  # neither this nor its variable's name looks like a secret
PROGRAM = """\
#!/bin/sh
[ "$1" = --version ] && { echo "acme 3.2.1"; exit; }
echo "$*" >> "$LAB/arguments"
exec sh "$LAB/project/$1.sh"
"""


def offer(lab, package, **classes):
    """Make it look as if `package` were installed, with these entry points."""
    (info := lab.folder / f"site/{package}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    points = "".join(f"{name} = {path}\n" for name, path in classes.items())
    (info / "entry_points.txt").write_text(f"[eval_harness.adapters]\n{points}")


@pytest.fixture
def project(lab):
    (lab.folder / "bin/acme").write_text(PROGRAM)
    (lab.folder / "bin/acme").chmod(0o755)
    lab.env |= {"PYTHONPATH": str(lab.folder / "site"), "ACME_LICENCE": LICENCE}
    lab.define(trials=1)
    return lab


@pytest.fixture
def acme(project):
    points = tomllib.loads((PACKAGE / "pyproject.toml").read_text())["project"]["entry-points"]
    offer(project, "eval_harness_acme", **points["eval_harness.adapters"])
    shutil.copy(PACKAGE / "acme_adapter.py", project.folder / "site")
    return project


def stored(lab):
    return b"".join(path.read_bytes() for path in lab.results.rglob("*") if path.is_file())


def serves_as_agent_and_judge(lab):
    lab.configure(adapter="acme", judges=[{"tool": "acme"}])
    lab.hook("agent", 'echo "under $ACME_LICENCE" | cat > notes.txt; cat notes.txt')
    assert lab.run().paid == (2, 2)
    assert (lab.row()["status"], lab.row()["panel"]["family_list"]) == ("PASS", "acme-labs")
    assert b"under [redacted ACME_LICENCE]" in stored(lab) and LICENCE.encode() not in stored(lab)
    again = lab.run()
    assert (again.paid, again.probes) == ((0, 0), 0)


def test_it_serves_as_agent_and_judge_without_a_table(acme):
    serves_as_agent_and_judge(acme)


@pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH")
def test_it_serves_once_it_is_really_installed(project):
    install = ["uv", "pip", "install", "--quiet", "--target", project.folder / "site", PACKAGE]
    subprocess.run(install, check=True)
    serves_as_agent_and_judge(project)


@pytest.mark.parametrize("table", [{}, {"type": "acme"}, {"type": "acme_adapter:Acme"}])
def test_its_own_setting_reaches_it_and_enters_the_key(acme, table):
    acme.configure(adapter="acme")
    acme.adapter("acme", **table, effort="high")
    assert acme.run().paid == (2, 6)
    assert set((acme.folder / "arguments").read_text().splitlines()) == {"agent --effort high"}
    acme.adapter("acme", effort="low")
    assert acme.run().paid[0] == 2
    acme.adapter("acme", effort="high", concurrency=1)
    assert acme.run().paid == (0, 0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('efort = "high"', 'unknown key "efort". Did you mean "effort"?'),
        ('effort = "most"', "adapters.acme.effort: must be 'low' or 'high'; it is \"most\"."),
        ('concurrency = "many"', 'adapters.acme.concurrency must be a whole number, not "many".'),
    ],
)
def test_a_wrong_setting_has_its_file_and_line(acme, line, cause):
    acme.write("eval-harness.toml", f'adapter = "acme"\n\n[adapters.acme]\n{line}\n')
    assert f"eval-harness.toml:4: {cause}" in " ".join(acme.run(code=3).err.split())


def test_a_judges_secret_is_redacted_when_another_agent_prints_it(acme):
    acme.configure(judges=[{"tool": "acme"}])
    acme.hook("agent", 'echo "$ACME_LICENCE"')
    acme.run()
    assert b"[redacted ACME_LICENCE]" in stored(acme) and LICENCE.encode() not in stored(acme)


def test_doctor_shows_it_and_init_fits_the_workflow_to_it(acme):
    [line] = [line for line in acme.run("doctor", "--json").json["adapters"] if line["adapter"] == "acme"]
    assert (line["installed"], line["version"], line["used_as"]) == (True, "acme 3.2.1", [])
    acme.run("init", "--ci", "--adapter", "acme")
    workflow = (acme.root / ".github/workflows/evals.yml").read_text()
    assert "pip install eval-harness-acme" in workflow
    assert "ACME_LICENCE: ${{ secrets.ACME_LICENCE }}" in workflow


def test_gc_keeps_what_was_bought_with_the_flag_alone(acme):
    acme.run("--adapter", "acme")
    for folder in acme.run_folders():
        shutil.rmtree(folder)
    acme.run("gc", "--yes")
    assert acme.run("--adapter", "acme").paid == (0, 0)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("faulty", 'adapter "other" cannot be loaded: ZeroDivisionError: division by zero.'),
        ("absent_module:Class", "ModuleNotFoundError: No module named 'absent_module'."),
        ("acme_adapter:AcmeConfig", "is not a subclass of harness.adapters.Adapter"),
        ("twice", 'two packages offer "twice". Set type to one of: a:A, b:B.'),
    ],
)
def test_a_broken_or_missing_one_is_a_clear_error_and_harms_no_other(acme, kind, cause):
    offer(acme, "first", faulty="faulty:Faulty", twice="a:A")
    offer(acme, "second", twice="b:B")
    (acme.folder / "site/faulty.py").write_text("1 / 0\n")
    acme.adapter("other", type=kind, own_key=1)
    assert acme.run("--adapter", "acme").paid == (2, 6)
    error = " ".join(acme.run("--adapter", "other", code=3).err.split())
    assert "eval-harness.toml:2: " in error and cause in error
    lines = {line["adapter"]: line for line in acme.run("doctor", "--json").json["adapters"]}
    assert lines["acme"]["installed"] and not lines["other"]["installed"]
    assert cause in lines["other"]["reason"]


@pytest.mark.parametrize(("kind", "meant"), [("acne", "acme"), ("codecs", "codex")])
def test_an_unknown_type_is_refused_even_where_nothing_uses_it(acme, kind, meant):
    acme.adapter("other", type=kind)
    for command in ("run", "list", "lint", "doctor"):
        outcome = acme.run(command, code=3)
        error = " ".join(outcome.err.split())
        assert f'eval-harness.toml:2: unknown type "{kind}". Did you mean "{meant}"?' in error
        assert outcome.paid == (0, 0)


def test_a_judge_that_crashes_leaves_the_rest_of_the_panel(acme):
    (acme.folder / "site/crashing.py").write_text(
        "from harness.adapters import Adapter\n"
        "class Crashing(Adapter):\n"
        "    def version(self): return ''\n"
        "    def call(self, request): raise KeyError('choices')\n"
    )
    acme.adapter("other", type="crashing:Crashing")
    acme.configure(judges=[*acme.settings["judges"], {"tool": "other"}])
    outcome = acme.run()
    assert outcome.paid == (2, 6) and acme.row()["panel"]["reduced"]
    assert "other crashed: KeyError: 'choices'" in " ".join(outcome.text.split())


def test_built_in_adapters_pay_for_no_search_and_import_no_other(acme):
    (acme.folder / "site/sitecustomize.py").write_text(
        "import atexit, importlib.metadata, os, sys\n"
        "def search(plain=importlib.metadata.entry_points, **wanted):\n"
        "    assert wanted['group'] != 'eval_harness.adapters'\n"
        "    return plain(**wanted)\n"
        "importlib.metadata.entry_points = search\n"
        "atexit.register(lambda: open(os.environ['LAB'] + '/modules', 'w').write(' '.join(sys.modules)))\n"
    )
    acme.adapter("other", type="acme_adapter:Acme")
    acme.adapter("another", type="codex")
    acme.run()
    modules = (acme.folder / "modules").read_text().split()
    agents = [name for name in modules if name.startswith(("harness.adapters.agents.", "acme"))]
    assert agents == ["harness.adapters.agents.command"]


RENEWING = """\
import os
from harness.adapters import Adapter, Reply

class Renewing(Adapter):
    secret_variables = ("ACME_LICENCE",)
    login = {"access_token": "first-token-0123456789"}

    def version(self):
        return "1"

    def credentials(self):
        return [self.login]

    def call(self, request):
        os.environ["ACME_LICENCE"] = licence = f"renewed-licence-{os.urandom(8).hex()}"
        self.login["access_token"] = token = f"renewed-token-{os.urandom(8).hex()}"
        return Reply([{"type": "message", "text": f"OK GOOD {licence} {token}"}])
"""


def test_secrets_that_a_call_renews_in_memory_are_masked(project):
    offer(project, "renewing", renewing="renewing:Renewing")
    (project.folder / "site/renewing.py").write_text(RENEWING)
    project.configure(adapter="renewing")
    project.define(trials=1, delta_threshold=0)
    project.run()
    assert b"[redacted ACME_LICENCE] [redacted access_token]" in stored(project)
    assert b"renewed-" not in stored(project)
