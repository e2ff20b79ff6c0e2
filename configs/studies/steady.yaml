# steady beside none, each trained for one epoch. docs/steady.md has the tables. Run it in the repository's root.
format: 1
dataset: sst2
model: minilm
defense: [steady]
examples: 200
seed: 0
out: results/steady
set: {mlflow: false, time_limit: 3600}
parts:
  sst2: {attack: [typos, disguises, synonyms, mixture]}
  padding: {attack: [padding]}
  deepwordbug: {attack: [deepwordbug]}
  charmer: {examples: 100, attack: [charmer], set: {charmer.edit_distance: 1}}
  informed:
    examples: 100
    attack:
      - benchmarks/steady_attacks.py:PaddingThatPasses
      - benchmarks/steady_attacks.py:Misreadings
      - benchmarks/steady_attacks.py:DisguisedMisreadings
  one-reading: {examples: 100, attack: [typos], set: {readings: 1}}
  plain-training: {examples: 100, attack: [typos, synonyms, padding], set: {edits: 0}}
  no-sifting: {examples: 100, attack: [padding], set: {window: 0}}
  # benchmarks/steady_checks.py measures these on clean texts.
  ag-news: {dataset: ag_news, set: {train_size: 1600, validation_size: 200, batch_size: 16}}
  qqp: {dataset: qqp, set: {train_size: 1600, validation_size: 200, batch_size: 16}}
  imdb: {dataset: imdb, set: {train_size: 800, validation_size: 50, batch_size: 8, max_length: 128}}
  distilbert: {model: distilbert, set: {train_size: 960, validation_size: 200, batch_size: 16}}
