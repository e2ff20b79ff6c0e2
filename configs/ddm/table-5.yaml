# Table 5: the three detectors, by detection quality and by CAA.
format: 1
preset: paper
defense: ddm
attack: all
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  detector: [fgws, wdr, mlmd]
out: results/ddm-table-5
