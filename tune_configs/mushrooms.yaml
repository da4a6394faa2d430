# Likelihood on a density benchmark: features of mushrooms, one-hot in 112 units.
# Its files are in UCLA-StarAI/Density-Estimation-Datasets. Name their folder as data.root.
name: mushrooms
data:
  source: mushrooms.train.data
  valid: mushrooms.valid.data
  test: mushrooms.test.data
  label: none  # the last one-hot columns look like labels, but are units too
trial:
  hidden_units: {low: 32, high: 128, log: true}
  learning_rate: {low: 0.02, high: 0.2, log: true}
  weight_decay: {low: 0.0001, high: 0.005, log: true}
  gibbs_steps: [3, 10]
  batch_size: 50
  sampler: pcd
  centered: true
  averaging: 5000
stop: {tolerance: 0.002, max_epochs: auto}
search: {objective: log_likelihood, trials: 16}
