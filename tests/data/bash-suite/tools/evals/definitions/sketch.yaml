id: sketch
name: sketch
adapters: [crush]
conditions:
  with-skill:
    skills: [postcards]
  baseline:
    skills: []
input: Say what is drawn on the front of the card.
criteria: Admits that it cannot see the card.
