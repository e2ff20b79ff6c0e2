# Table 7: Llama 3 8B with and without DDM. The model is gated: log in to the hub first.
# The paper draws 1,000 exemplars, which do not fit in one prompt.
format: 1
preset: paper
defense: llm-ddm
attack: all
examples: 100
dataset: [sst2-glue, ag_news, imdb, mr]
set:
  llm: meta-llama/Meta-Llama-3-8B-Instruct
  modes: transfer
  shots: 32
out: results/ddm-table-7-llama
