# Features for classifying scikit-learn's 8×8 handwritten digits.
name: digits
data:
  source: digits
  binarize: sample
trial:
  # Not far above λ = 1, the loss has no minimum on these digits, and the weights run away.
  lambda: {low: 0.01, high: 1, log: true}
  k: [3, 5, 20]
  learning_rate: {low: 0.02, high: 0.5, log: true}
  weight_decay: {low: 1e-6, high: 1e-2, log: true}
  hidden_units: 64
  batch_size: 32
stop:
  xi: tracked
  max_epochs: auto
search:
  objective: validation_error
  trials: 24
