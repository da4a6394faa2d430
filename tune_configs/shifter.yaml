# The ξ paper's second problem, stopped on the paper's own criterion.
# The set holds every possible pattern, so it is not split. All is measured on its 768 rows.
name: shifter
data:
  source: shifter
trial:
  learning_rate: {low: 0.02, high: 0.5, log: true}
  weight_decay: {low: 1e-6, high: 1e-3, log: true}
  hidden_units: 10
  batch_size: 96
  momentum: 0.5
stop:
  xi: complement
  rows: train
  every: 20
  max_epochs: 20000
search:
  objective: log_likelihood
  trials: 24
