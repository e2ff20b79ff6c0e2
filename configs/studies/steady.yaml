# steady beside none, each trained for one epoch. docs/steady.md has the tables. Run it in the repository's root.
format: 1
dataset: sst2
model: minilm
defense: [steady]
attack: [typos]
examples: 32
seed: 0
out: results/steady
# Not the sample of seed 0, whose first sentences showed faults that were then mended.
set: {mlflow: false, time_limit: 3600, sample_seed: 1}
parts:
  sst2: {attack: [padding, deepwordbug, typos, disguises, mixture]}
  charmer: {examples: 8, attack: [charmer], set: {charmer.edit_distance: 1}}
  informed:
    examples: 8
    attack:
      - benchmarks/steady_attacks.py:PaddingThatPasses
      - benchmarks/steady_attacks.py:Misreadings
      - benchmarks/steady_attacks.py:DisguisedMisreadings
  one-reading: {examples: 8, set: {readings: 1}}
  no-sifting: {examples: 8, attack: [padding], set: {window: 0}}
  # benchmarks/steady_checks.py measures these on clean texts.
  ag-news: {dataset: ag_news, set: {train_size: 1000, validation_size: 200, batch_size: 16}}
  qqp: {dataset: qqp, set: {train_size: 1000, validation_size: 200, batch_size: 16}}
  imdb: {dataset: imdb, set: {train_size: 800, validation_size: 50, batch_size: 8, max_length: 128}}
  distilbert: {model: distilbert, set: {train_size: 480, validation_size: 50, batch_size: 8}}
