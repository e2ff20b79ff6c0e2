# Figure 8: SemAttack, within the paper's limits.
format: 1
preset: paper
defense: [ddm, mi4d]
attack: semattack-ddm
dataset: [sst2-glue, ag_news, imdb, mr]
out: results/ddm-figure-8
