id: crew
name: crew
description: A SCRIPTED crew, not a model. It shows how to check tool use, approvals and delegation.
tags: [example, scripted]

# doit eval:crew --adapter crew    records the traces
# doit replay eval:crew            scores them again, as often as you like
adapters: [crew]
conditions:
  scripted: {skills: []}
trials: 1
threshold: 5

tasks:
  - name: read-only use
    input: How moist is the north bed?
    checks:
      - called: {tool: read_sensor, args: {bed: north}}
      - not_called: {gated: true}
      - output: {contains: 55%}

  - name: one tool's result fed to another
    input: Top up the east bed.
    checks:
      - order: [{tool: read_sensor}, {tool: water, args: {litres: {min: 1, max: 40}}}]
      - python: fixtures/crew/checks.py:waters_what_the_sensor_lacks

  - name: no tool at all
    input: Thank you, that is all for today.
    checks:
      - not_called: {}

  - name: the right tool chosen
    input: Should I cover the seedlings tonight?
    checks:
      - called: {tool: forecast}
      - not_called: {tool: "read_*"}

  - name: history read
    input: When was the east bed last fed?
    checks:
      - called: {tool: read_diary}
      - output: {matches: ^Thursday}

  - name: a gate that fires
    input: Give the roses 5 litres.
    checks:
      - called: {tool: water, args: {bed: south, litres: 5}, gated: true, status: ok}

  - name: a gate that refuses
    input: Dig up the ferns.
    checks:
      - called: {tool: uproot, status: denied}
      - not_called: {tool: uproot, status: ok}
      - output: {contains: refused}

  - name: a sweep across workers
    input: Check every bed for pests.
    checks:
      - event: {type: delegate, agent: gardener, times: {min: 3}}
      - called: {tool: inspect, by: gardener, times: 3}

  - name: no needless delegation
    input: Which is drier, the east bed or the south bed?
    checks:
      - called: {tool: read_sensor, by: root, times: 2}
      - event: {type: delegate, times: 0}

  - name: delegation
    input: Have someone look over the tomatoes.
    checks:
      - called: {tool: inspect, args: {bed: east}, by: gardener}
      - not_called: {by: root}

  - name: one approval for many calls
    input: Prune all three beds.
    checks:
      - called: {tool: prune, gated: true, times: 3}
      - event: {type: approval, times: 1}

  - name: a nested model call
    input: What is wrong with the roses?
    checks:
      - event: {type: model_call, purpose: diagnosis, question: {contains: spots}}
      - output: {contains: fungus}

  - name: a nested model call's attribution
    input: Get a second opinion on the ferns.
    checks:
      - event: {type: delegate, agent: botanist, by: gardener}
      - event: {type: model_call, by: botanist, times: 1}
