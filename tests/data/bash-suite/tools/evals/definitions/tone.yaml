id: tone
name: tone
conditions:
  with-rule:
    skills: [recipes]
    steering: [calm.md]
  baseline:
    skills: [recipes]
trials: 2
delta_threshold: 1.0
tasks:
  - input: Announce that the bread is ready.
    criteria: Stays calm.
  - input: Announce that the jam has set.
    criteria: Stays calm and brief.
