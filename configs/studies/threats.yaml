# What each part of steady earns, and how it does outside its threats. docs/steady.md has the rows.
format: 1
dataset: sst2
model: minilm
defense: steady
attack: threats
seed: 0
out: results/threats
parts:
  whole:
    defense: [steady, roben]
    examples: 100

  # The ablation: each takes one part of steady away, and meets the threats that the part is for.
  plain-training:
    attack: [typos, synonyms, padding]
    examples: 100
    set: {steady.edits: 0}
  one-reading:
    attack: typos
    examples: 100
    set: {steady.readings: 1}
  no-sifting:
    attack: padding
    examples: 100
    set: {steady.window: 0}

  # Outside the threats.
  edges:
    attack: typos
    examples: 40
    set: {edges: true}
  standard:
    attack: all
    examples: 40
  charmer:
    attack: charmer
    examples: 10
