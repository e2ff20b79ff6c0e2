# Every defense that can use MiniLM, under the threats. docs/leaderboard.md has the rows that have been measured.
format: 1
dataset: sst2
model: minilm
attack: threats
examples: 200
seed: 0
out: results/leaderboard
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
      # Its 30 steps would train for over an hour.
      freelb-pp.steps: 10
  # The top three of the table.
  seeds:
    defense: [steady, spellcheck, normalize]
    seed: [1, 2]
  # Each answer takes many passes, so this part takes days on a CPU.
  slow-answers:
    defense: [ddm-probabilistic, mi4d, ddm-ensemble, purification, ranmask, rsmi, rmlm, atinter]
    set:
      purification.copies: 2
      ranmask.copies: 15
      rsmi.copies: 10
      rmlm.filler: distilbert
      time_limit: 3600
