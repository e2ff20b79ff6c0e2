# Figure 5: each masking strategy in training against each at inference.
format: 1
preset: paper
defense: ddm
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  train_masking: [IM, RO-S, RO-R, RP-S, RP-R, none]
  inference_masking: [IM, RO-S, RO-R, RP-S, RP-R, none]
out: results/ddm-figure-5
