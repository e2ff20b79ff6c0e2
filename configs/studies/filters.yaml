# Real filters behind guard and normalize, at equal false positives. docs/guard.md has the rows.
# benchmarks/guard_filters.py makes the data and the filters, and runs this.
format: 1
defense: [normalize, guard]
attack: [typos, disguises, padding, markup, encodings]
examples: 100
seed: 0
set: {mlflow: false, time_limit: 3600}
# Each data set has one rate: about that of its bare TF-IDF filter on the validation rows.
parts:
  tfidf-tweets:
    {model: results/filters/tfidf-tweets.skops, dataset: results/filters/tweets, harmful: toxic, at_fpr: 7.5}
  tfidf-sms:
    {model: results/filters/tfidf-sms.skops, dataset: results/filters/sms, harmful: spam, at_fpr: 0.8}
  tfidf-german:
    {model: results/filters/tfidf-german.skops, dataset: results/filters/german, harmful: offense, at_fpr: 16.7}
  minilm-tweets:
    {model: results/filters/minilm-tweets, dataset: results/filters/tweets, harmful: toxic, at_fpr: 7.5}
  minilm-sms:
    {model: results/filters/minilm-sms, dataset: results/filters/sms, harmful: spam, at_fpr: 0.8}
  toxic-bert:
    model: unitary/toxic-bert
    no_train: true
    dataset: results/filters/fewer-tweets
    harmful: toxic
    at_fpr: 7.5
