id: activation-one
skill: one
tasks:
- input: Please do it.
  expect_activation: true
