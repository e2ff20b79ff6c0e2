# Figure 7: the token that masks.
format: 1
preset: paper
defense: ddm
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  masker: [mask, pad, unk]
out: results/ddm-figure-7
