# Figure 6: the masking budget.
format: 1
preset: paper
defense: ddm
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  b_m: [0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]
out: results/ddm-figure-6
