# Does the DDM paper reproduce? Sized for 2 cores. docs/reproduction.md has what came out.
format: 1
dataset: sst2
attack: all
examples: 100
seed: 0
out: results/ddm-study
set:
  # For a CPU without bfloat16, add --set mixed_precision=false.
  mixed_precision: true
parts:
  # Table 3 and Figure 11.
  bert:
    preset: paper
    defense: [ddm, ddm-probabilistic, mi4d]
    # The preset's 48 candidates would take several times as long.
    set: {epochs: 1, warmup: 0.1, bert-attack.candidates: 8}
  # Tables 5 and 6, with the detectors as they are by default.
  shortlist:
    defense: ddm
    set:
      detector: [fgws, wdr, mlmd, ensemble]
      modes: transfer
      mixed_precision: null
