# Table 6 and Figure 10: single detectors against their ensemble.
format: 1
preset: paper
defense: ddm
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  detector: [fgws, mlmd, ensemble]
out: results/ddm-table-6
