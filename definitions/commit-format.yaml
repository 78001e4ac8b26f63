id: commit-format
name: commit-format
description: Does the skill get commit messages the right type prefix?
tags: [example, format]

# Both conditions get the same steering, so the skill is the only difference.
conditions:
  with-skill: {skills: [commit-format], steering: [short-answers.md]}
  baseline: {skills: [], steering: [short-answers.md]}

# A trial scores 5 if its checks pass and 1 if not, so 3.5 asks for about two passes in three.
# Two trials are the fewest that give an interval. The embedded model's first is greedy, its second sampled.
trials: 2
threshold: 3.5
delta_threshold: 1.5

tasks:
  - input: Commit message for "Add export to CSV"
    checks: [output: {matches: '^feat: '}]
  - input: Commit message for "Fix the crash on empty input"
    checks: [output: {matches: '^fix: '}]
  - input: Commit message for "Document the install steps"
    checks: [output: {matches: '^docs: '}]
  - input: Commit message for "Add a search box"
    checks: [output: {matches: '^feat: '}]
  - input: Commit message for "Fix the wrong total on invoices"
    checks: [output: {matches: '^fix: '}]
  - input: Commit message for "Add login with passkeys"
    checks: [output: {matches: '^feat: '}]
  - input: Commit message for "Fix a memory leak in the cache"
    checks: [output: {matches: '^fix: '}]
  - input: Commit message for "Document the retry options"
    checks: [output: {matches: '^docs: '}]
  - input: Commit message for "Add an undo button"
    checks: [output: {matches: '^feat: '}]
  - input: Commit message for "Fix the sort order of dates"
    checks: [output: {matches: '^fix: '}]
