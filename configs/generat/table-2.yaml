# Table 2: clean accuracy, as CLA on the whole of each validation split. MNLI's is the matched one.
format: 1
preset: generat
defense: generat
attack: advglue
dataset: [sst2-glue, qqp, mnli, qnli, rte]
examples: 50000
out: results/generat-table-2
