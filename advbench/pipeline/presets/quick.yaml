# Minutes on a laptop.
format: 1
examples: 100
set:
  epochs: 1
  train_size: 8000
  validation_size: 1000
