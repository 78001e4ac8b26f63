id: postcard
name: postcard
category: writing
known_gap: The endings are thin.
conditions:
  with-skill:
    skills: [postcards]
  baseline:
    skills: []
trials: 2
threshold: 4
delta_threshold: 1.0
tasks:
  - name: harbour
    input: Send my aunt a postcard from the harbour.
    criteria: Names the place and ends with the weather.
  - name: hills
    input: Send my neighbour a postcard from the hills.
    criteria: Names the place and fits on a card.
