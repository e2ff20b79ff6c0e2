# The built-in defenses for classifiers under one protocol. It has not been run yet.
format: 1
dataset: sst2
model: minilm
attack: [all, audit]
examples: 200
seed: 0
out: results/leaderboard
set:
  # For a CPU without bfloat16, add --set mixed_precision=false.
  mixed_precision: true
parts:
  minilm:
    defense:
      - ddm
      - ddm-probabilistic
      - mi4d
      - label-smoothing
      - flooding
      - r3f
      - creat
      - infobert
      - freelb
      - adversarial-training
      - freelb-pp
    set:
      label-smoothing.adversarial: [false, true]
      # Where none's training loss ends. One epoch never comes near the published 0.025.
      flooding.level: 0.35
  # Many passes a query.
  costly:
    defense: [ddm-ensemble, purification, ranmask, rsmi]
    attack: audit
    examples: 30
    set:
      purification.copies: 4
      ranmask.copies: 15
      rsmi.copies: 10
      time_limit: 3600
  # These need a masked-LM head. The split and the models are those of generat.yaml.
  distilbert:
    model: distilbert
    split: validation
    defense: [generat, mvp]
    examples: 100
