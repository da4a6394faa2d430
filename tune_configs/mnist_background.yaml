# MNIST on background images. docs/measurements/labelled.md has its result.
# The set is rebuilt from MNIST and photographs, unless data.root has the original files.
name: mnist_background
data:
  source: mnist_background
  binarize: none
trial:
  # Trained for likelihood alone, the hidden units model the backgrounds. So λ has to be large.
  lambda: {low: 2, high: 30, log: true}
  k: [5, 20, 50]
  learning_rate: {low: 0.02, high: 0.08, log: true}
  weight_decay: {low: 5e-4, high: 1e-2, log: true}
  hidden_units: 1000
  batch_size: 100
  averaging: 500
stop: {every: 5, max_epochs: 30}
search: {trials: 14, ais_steps: 500}
classifier: {c: [3, 10], gamma: [0.5, 1, 2]}
