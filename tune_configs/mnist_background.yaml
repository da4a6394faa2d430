# Features for classifying MNIST on background images.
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
stop: {features: auto, max_epochs: auto}
search: {trials: 14, ais_steps: 500, prune: auto}
classifier: {c: [3, 10], gamma: [0.5, 1, 2]}
