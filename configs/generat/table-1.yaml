# Table 1: AdvGLUE. Each of these configs needs --set allow_pickle=true, for DeBERTa-v3's weights.
format: 1
preset: generat
defense: generat
attack: advglue
dataset: [sst2-glue, qqp, mnli, qnli, rte]
out: results/generat-table-1
