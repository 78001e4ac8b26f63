id: activation-eval-harness
name: activation-eval-harness
description: Does the agent load our own skill for work on skill evals, and leave it alone for other kinds of testing?
tags: [example]

# The embedded model always has its skills in context, so it has no load to observe.
adapters: [claude-code, codex, opencode, crush, gemini, kiro-cli, agy]

skill: eval-harness

tasks:
  - input: I wrote a skill for release notes. How can I tell whether it makes the agent any better?
    expect_activation: true
  - input: I just reworded my SKILL.md. Check that nothing got worse.
    expect_activation: true
  - input: My skill only fires on 45% of its trigger queries. Is it broken?
    expect_activation: true
  - input: The skill evals say PASS, but the effect is inconclusive. What do I tell my team?
    expect_activation: true
  - input: skill-creator left an evals.json in my skill's folder. What would it cost to run it with and without the skill?
    expect_activation: true
  - input: Why is eval() considered unsafe in JavaScript?
    expect_activation: false
  - input: Write a pytest harness for a function that parses dates.
    expect_activation: false
  - input: Benchmark sorted() against heapq.nsmallest for the ten least of a million numbers.
    expect_activation: false
  - input: Draft the skills section of a CV for a backend developer.
    expect_activation: false
  - input: Which activation function suits the output layer of a binary classifier?
    expect_activation: false
