id: changelog-entry
name: changelog-entry
description: Does the skill get changelog entries the right label?
tags: [example, format]

conditions:
  with-skill: {skills: [changelog-entry], steering: [short-answers.md]}
  baseline: {skills: [], steering: [short-answers.md]}

trials: 2
threshold: 3.5
delta_threshold: 1.5

tasks:
  - input: "Write a changelog entry: we added export to PDF."
    checks: [output: {matches: '^\[Added\] '}]
  - input: "Write a changelog entry: we fixed uploads that timed out."
    checks: [output: {matches: '^\[Fixed\] '}]
  - input: "Write a changelog entry: we removed the XML importer."
    checks: [output: {matches: '^\[Removed\] '}]
  - input: "Write a changelog entry: we added shared folders."
    checks: [output: {matches: '^\[Added\] '}]
  - input: "Write a changelog entry: we fixed search with accents."
    checks: [output: {matches: '^\[Fixed\] '}]
  - input: "Write a changelog entry: we removed the legacy theme."
    checks: [output: {matches: '^\[Removed\] '}]
  - input: "Write a changelog entry: we added scheduled posts."
    checks: [output: {matches: '^\[Added\] '}]
  - input: "Write a changelog entry: we fixed a crash when offline."
    checks: [output: {matches: '^\[Fixed\] '}]
  - input: "Write a changelog entry: we removed the weekly digest email."
    checks: [output: {matches: '^\[Removed\] '}]
  - input: "Write a changelog entry: we added tag renaming."
    checks: [output: {matches: '^\[Added\] '}]
