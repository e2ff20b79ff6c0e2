# Every defense that can use MiniLM, under the threats. docs/leaderboard.md has the table.
format: 1
dataset: sst2
model: minilm
attack: threats
examples: 100
seed: 0
out: results/leaderboard
set:
  # The table shows only what held.
  first_break: true
  time_limit: 3600
parts:
  sst2:
    defense:
      - steady
      - normalize
      - spellcheck
      - roben
      - ddm
      - ddm-probabilistic
      - mi4d
      - label-smoothing
      - flooding
      - r3f
      - creat
      - infobert
      - freelb
      - freelb-pp
      - adversarial-training
      - fat
      - tavat
      - childtuning-f
      - childtuning-d
      - match-tuning
      - robustt
    set:
      # About where none's training loss ends. One epoch never comes near the published 0.025.
      flooding.level: 0.35
      # At the published 0.2, MiniLM learns nothing.
      fat.step_size: 0.05
      # Its 30 steps would train for an hour.
      freelb-pp.steps: 10
  # Each answer takes many passes. The last four also draw at random, so each text takes many answers.
  slow-answers:
    defense: [ddm-ensemble, atinter, purification, ranmask, rsmi, rmlm]
    set:
      purification.copies: 2
      ranmask.copies: 15
      rsmi.copies: 10
      rmlm.filler: distilbert
