# Features for classifying MNIST, from 10,000 training rows.
# The files are downloaded, unless data.root names their folder.
name: mnist
data:
  source: mnist
  split: {train: 10000, valid: 2000, test: 50000}
  binarize: none
trial:
  lambda: {low: 0.1, high: 0.8, log: true}
  k: [3, 5, 20]
  learning_rate: {low: 0.05, high: 0.15, log: true}
  weight_decay: {low: 1e-6, high: 3e-4, log: true}
  hidden_units: 500
  batch_size: 100
  averaging: 500
# At these λ the error keeps falling long after ξ has peaked, so the stopper watches the features.
# docs/measurements/stopping.md has the figures.
stop: {features: auto, max_epochs: auto}
search: {trials: 14, ais_steps: 1000, prune: auto}
classifier: {c: [3, 10], gamma: [0.5, 1, 2]}
