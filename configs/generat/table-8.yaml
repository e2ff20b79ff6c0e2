# Table 8: TextFooler. The paper gives no training settings for these two; they are SST-2's.
format: 1
preset: generat
defense: generat
attack: textfooler
dataset: [imdb, ag_news]
set:
  learning_rate: 2.0e-6
  batch_size: 16
  epochs: 2
out: results/generat-table-8
