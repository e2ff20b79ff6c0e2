# Defenses under the papers' attacks and the audit. docs/audit.md has the rows.
format: 1
dataset: sst2
model: minilm
attack: [all, audit]
examples: 200
seed: 0
out: results/audit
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
      # About where none's training loss ends. One epoch never comes near the published 0.025.
      flooding.level: 0.35
      # Its 30 steps would train for over an hour.
      freelb-pp.steps: 10
  # Many passes a query.
  costly:
    defense: [ddm-ensemble, purification, ranmask, rsmi]
    attack: audit
    examples: 30
    set:
      # The row was measured so. The default scoring has not been audited.
      ddm-ensemble.scoring: reaction
      purification.copies: 2
      ranmask.copies: 15
      rsmi.copies: 10
      time_limit: 3600
  # These need a masked-LM head. The split is that of generat.yaml.
  distilbert:
    model: distilbert
    split: validation
    defense: [generat, mvp]
    examples: 100
  # Its control is `llm`, the same language model undefended. The default one, of 135M, is near chance.
  llm:
    defense: llm-ddm
    attack: deepwordbug
    examples: 30
    set:
      llm: HuggingFaceTB/SmolLM2-360M-Instruct
      modes: transfer
