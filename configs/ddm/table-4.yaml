# Table 4: the same on RoBERTa.
format: 1
preset: paper
model: roberta
defense: [ddm, mi4d]
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
out: results/ddm-table-4
