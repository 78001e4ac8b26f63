id: careful-arithmetic
name: careful-arithmetic
description: Does telling a model to be careful make it multiply better?
tags: [example]

# The row still says FAIL, but the exit code does not.
known_gap: Encouragement teaches nothing. The embedded model gets the same products wrong with and without it.

conditions:
  with-skill: {skills: [careful-arithmetic], steering: [short-answers.md]}
  baseline: {skills: [], steering: [short-answers.md]}

trials: 1
threshold: 3.5
delta_threshold: 1.5

tasks:
  - input: What is 7 times 8?
    checks: [output: {matches: '\b56\b'}]
  - input: What is 12 times 11?
    checks: [output: {matches: '\b132\b'}]
  - input: What is 347 times 86?
    checks: [output: {matches: '\b29,?842\b'}]
  - input: What is 629 times 473?
    checks: [output: {matches: '\b297,?517\b'}]
  - input: What is 58 times 97?
    checks: [output: {matches: '\b5,?626\b'}]
  - input: What is 814 times 39?
    checks: [output: {matches: '\b31,?746\b'}]
