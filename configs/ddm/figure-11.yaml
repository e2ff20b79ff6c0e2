# Figure 11: probabilistic replacement against plain masking.
format: 1
preset: paper
defense: [ddm, ddm-probabilistic]
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
out: results/ddm-figure-11
