id: ticket-title
name: ticket-title
description: One useful section among filler, for `doit ablate ticket-title`.
tags: [example, format]

conditions:
  with-skill: {skills: [ticket-title], steering: [short-answers.md]}
  baseline: {skills: [], steering: [short-answers.md]}

trials: 2
threshold: 3.5
delta_threshold: 1.5

tasks:
  - input: Ticket title for "the login page is blank"
    checks: [output: {matches: '^TICKET: '}]
  - input: Ticket title for "search ignores accents"
    checks: [output: {matches: '^TICKET: '}]
  - input: Ticket title for "emails arrive twice"
    checks: [output: {matches: '^TICKET: '}]
