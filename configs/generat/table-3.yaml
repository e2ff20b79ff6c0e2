# Table 3: with and without the attack, and with and without detection.
format: 1
preset: generat
defense: generat
attack: advglue
dataset: [sst2-glue, qqp, mnli, qnli, rte]
set:
  gaa: [true, false]
  ptd: [true, false]
out: results/generat-table-3
