# Table 3: DDM against other defenses, on BERT-base.
format: 1
preset: paper
defense: [ddm, mi4d]
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
out: results/ddm-table-3
