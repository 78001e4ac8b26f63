id: soup
name: soup
skill: recipes
runs:
  without_skill: true
fixture: pantry
trials: 2
acceptance:
  min_delta: 0.5
input: Make a soup from what is in shelf.txt.
criteria: Gives each ingredient in grams.
