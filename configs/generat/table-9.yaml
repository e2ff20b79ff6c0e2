# Table 9: F1 on advQQP, and accuracy on advMNLI-mm.
format: 1
preset: generat
defense: generat
attack: advglue
dataset: [qqp, mnli]
out: results/generat-table-9
