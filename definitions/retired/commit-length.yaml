id: commit-length
# RETIRED 2026-12-25: the baseline is short too, so this cannot show an effect. See commit-format.
name: commit-length
description: Does the skill keep a commit's first line within 72 characters?
tags: [example]

conditions:
  with-skill: {skills: [commit-format], steering: [short-answers.md]}
  baseline: {skills: [], steering: [short-answers.md]}

trials: 1
checks:
  - output: {matches: '\A.{1,72}(\n|\Z)'}

tasks:
  - input: Commit message for "Add export to CSV"
  - input: Commit message for "Fix the crash on empty input"
  - input: Commit message for "Document the install steps"
