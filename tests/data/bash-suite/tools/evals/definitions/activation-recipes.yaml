id: activation-recipes
name: activation-recipes
skill: recipes
threshold: 4
tasks:
  - input: 'How do I cook lentils so that they keep their shape in a cold salad?'
    expect_activation: true
  - input: 'Give me a recipe for "toad in the hole".'
    expect_activation: true
  - input: 'What goes into a plain omelette?'
    expect_activation: true
  - input: 'I need a recipe for barley broth.'
    expect_activation: true
  - input: 'Walk me through cooking rice.'
    expect_activation: true
  - input: 'When is high tide?'
    expect_activation: false
  - input: 'Name a river in Peru.'
    expect_activation: false
