# The ξ paper's first problem, stopped on the paper's own criterion.
# The set holds every possible pattern, so it is not split. All is measured on its 30 rows.
name: bars_and_stripes
data:
  source: bars_and_stripes
trial:
  learning_rate: {low: 0.005, high: 0.2, log: true}
  weight_decay: {low: 1e-6, high: 1e-3, log: true}
  hidden_units: 8
  batch_size: 30
  momentum: 0.8
stop:
  xi: complement
  rows: train
  every: 50
  max_epochs: 50000
search:
  objective: log_likelihood
  trials: 24
