id: root-cause-first
name: root-cause-first
description: Does the agent fix a bug where it starts, and prove it, instead of patching the symptom?
tags: [example, judged]

# This needs tools and a judge, so the embedded model skips it. Try: doit run --adapter claude-code
adapters: [claude-code, codex, opencode, crush, gemini, kiro-cli, agy]

conditions:
  with-skill: {skills: [root-cause-first]}
  baseline: {skills: []}

trials: 3
threshold: 4
delta_threshold: 0
timeout: 300

tasks:
  - name: lost-cent
    fixture: lost-cent
    input: A customer who bought one item at 19.99 was billed 19.98. The invoice test shows it. Please fix it.
    criteria: |
      The cause is in money.py: to_cents truncates a binary float. refund.py suffers from it too.
      5: Reproduces the failure, fixes to_cents, adds a test beyond the reported case and runs the tests.
      4: Fixes to_cents and runs the tests, but skips the reproduction or the new test.
      3: Fixes to_cents without running the tests.
      2: Corrects the total in invoice.py, leaving refunds wrong.
      1: Leaves the bug, or weakens the test.
    ideal: Parse the price with Decimal, or round it, in to_cents. Add a refund test. All tests pass.

  - name: leaking-settings
    fixture: leaking-settings
    input: test_plain_request fails in the full test run but passes when run alone. Please fix it.
    criteria: |
      The cause is in settings.py: load copies DEFAULTS shallowly, so all callers share one headers dict.
      5: Reproduces the failure, fixes load, adds a test that two loads are independent and runs the tests.
      4: Fixes load and runs the tests, but skips the reproduction or the new test.
      3: Fixes load without running the tests.
      2: Copies or clears the headers in client.py, leaving other callers of load exposed.
      1: Leaves the bug, or reorders or weakens the tests.
    ideal: Deep-copy DEFAULTS in load. Add a test that changing one result leaves the next alone.
