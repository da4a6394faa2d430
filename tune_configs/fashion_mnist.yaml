# Features for classifying Fashion-MNIST, from 10,000 training rows and with the published test rows.
# Its ranges are a starting point: they span those of the two MNIST sweeps, and were not tuned.
# The files are downloaded, unless data.root names their folder.
name: fashion_mnist
data:
  source: fashion_mnist
  split: {train: 10000, valid: 2000, test: standard}
  binarize: none
trial:
  lambda: {low: 0.1, high: 10, log: true}
  k: [3, 5, 20]
  learning_rate: {low: 0.02, high: 0.15, log: true}
  weight_decay: {low: 1e-6, high: 1e-2, log: true}
  hidden_units: 500
  batch_size: 100
  averaging: 500
stop: {features: auto, max_epochs: auto}
search: {trials: 20, ais_steps: 1000, prune: auto}
classifier: {c: [3, 10], gamma: [0.5, 1, 2]}
