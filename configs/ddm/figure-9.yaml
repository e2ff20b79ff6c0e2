# Figure 9: MNLI, with both sentences attacked.
format: 1
preset: paper
defense: [ddm, mi4d]
attack: all
dataset: mnli
set:
  edit: both
out: results/ddm-figure-9
