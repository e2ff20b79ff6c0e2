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
  # An answer takes many passes, or is random so that a text takes many answers, or both.
  slow-answers:
    defense: [ddm-probabilistic, mi4d, ddm-ensemble, atinter, ranmask]
    set:
      inference_precision: bfloat16
      # With 15 of its 100, the row takes one core over two hours.
      ranmask.copies: 15
      ranmask.certificate_copies: 0
  # These have no row. Even with these fewer copies and epochs, they answer about as slowly as ranmask.
  costliest:
    defense: [purification, rsmi, rmlm]
    set:
      inference_precision: bfloat16
      purification.copies: 2
      rsmi.copies: 10
      rmlm.filler: distilbert
      rmlm.filler_epochs: 1
