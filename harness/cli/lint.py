"""Find faults in skills and definitions without running anything.

Exit 1 if there is an error. Warnings alone exit 0, unless --strict is given. Notes never count.
"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.cli import options
from harness.errors import UsageError
from harness.report.text import count, say, say_json, say_wrapped
from harness.suite.definitions import Library
from harness.suite.lint.findings import RULES
from harness.suite.lint.suite_rules import lint
from harness.suite.loading import load_suite
from harness.suite.plugin_evals.finding import cases_named

EXAMPLE = "lint\nlint path/to/skill --strict\nlint --ignore no-eval\nlint --schema"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("skills", nargs="*", metavar="SKILL", help="only this skill or plugin, and its definitions")
    add("--strict", action="store_true", help="exit 1 on warnings too")
    purpose = "skip a rule; repeatable"
    add("--ignore", action="append", default=[], choices=RULES, metavar="RULE", help=purpose)
    add("--schema", action="store_true", help="print the JSON Schema of a definition, for editors")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.schema:
        from harness.suite.json_schema import definition_schema

        say(definition_schema().rstrip())
        return 0
    settings = options.settings_of(args)
    skills = Library(settings).skills
    folders = []
    for word in args.skills:
        path = Path(os.path.abspath(word))
        cases = cases_named(path, settings.root)
        folders += [*skills.below(path), *cases] if cases else [skills.named(word).path]
    result = lint(load_suite(settings, folders), folders)
    if not (result.skills or result.definitions):
        raise UsageError(f"there is no skill and no definition in {settings.root}. Name a skill's folder.")
    findings = [finding for finding in result.findings if finding.rule not in args.ignore]
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = sum(finding.severity == "warning" for finding in findings)
    if args.json:
        summary = {"errors": errors, "warnings": warnings}
        summary |= {"skills": result.skills, "definitions": result.definitions}
        say_json({"summary": summary, "findings": [f._asdict() | {"severity": f.severity} for f in findings]})
    else:
        for finding in findings:
            say_wrapped(str(finding))
        scope = f"{count(result.skills, 'skill')} and {count(result.definitions, 'definition')}"
        say(f"{count(errors, 'error')} and {count(warnings, 'warning')} in {scope}.")
    return int(bool(errors or (warnings and args.strict)))
