id: activation-root-cause-first
name: activation-root-cause-first
description: Does the agent load the skill for debugging, and leave it alone for other work on the same code?
tags: [example]

# The embedded model always has its skills in context, so it has no load to observe.
adapters: [claude-code, codex, opencode, crush, gemini, kiro-cli, agy]

skill: root-cause-first
fixture: lost-cent

tasks:
  - input: test_one_item fails. Can you fix it?
    expect_activation: true
  - input: Some invoices come out one cent short and I can't see why.
    expect_activation: true
  - input: Refunding 4.35 with no fee pays out 4.34. Sort that out.
    expect_activation: true
  - input: total([("", 1)]) crashes with a ValueError. Debug it.
    expect_activation: true
  - input: Add type hints to invoice.py.
    expect_activation: false
  - input: Explain what refund.py does.
    expect_activation: false
  - input: Rename show to format_cents everywhere.
    expect_activation: false
  - input: Write a short README for this folder.
    expect_activation: false
