# The two papers' defenses under their four attacks, sized for 2 cores. docs/reproduction.md has what came out.
format: 1
dataset: sst2
model: distilbert
attack: all
examples: 50
seed: 0
out: results/papers
set:
  train_size: 2000
parts:
  defaults:
    defense: [ddm, ddm-probabilistic, mi4d, generat, steady]
  # It takes 24 passes for an answer.
  ensemble:
    defense: ddm-ensemble
    set: {inference_precision: bfloat16}
  # The winner of DDM's search on that page. GenerAT's keeps the defaults.
  tuned:
    defense: ddm
    set: {b_m: 0.4}
