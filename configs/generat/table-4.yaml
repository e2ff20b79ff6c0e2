# Table 4: the small model. The large one is table-1.yaml.
format: 1
preset: generat
model: microsoft/deberta-v3-xsmall
defense: generat
attack: advglue
dataset: [sst2-glue, qqp, mnli, qnli, rte]
out: results/generat-table-4
