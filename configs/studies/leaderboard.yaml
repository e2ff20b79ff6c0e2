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
    defense: [ddm-probabilistic, mi4d, ddm-ensemble, atinter, purification, ranmask, rsmi, rmlm]
    set:
      inference_precision: bfloat16
      # Fewer than the papers' 16, 100 and 50 copies and 100 epochs, which would take days on 2 cores.
      purification.copies: 2
      ranmask.copies: 15
      ranmask.certificate_copies: 0
      rsmi.copies: 10
      rmlm.filler: distilbert
      rmlm.filler_epochs: 1
