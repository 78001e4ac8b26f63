id: sums
name: sums
conditions:
  baseline:
    skills: []
threshold: 3.5
tasks:
  - input: Add 17 and 26.
    criteria: Says 43 and shows the carry.
  - input: Take 9 from 31.
    criteria: Says 22 and shows the borrow.
