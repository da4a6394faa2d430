# Likelihood on a density benchmark: the presence of plants in 69 regions.
# Its files are in UCLA-StarAI/Density-Estimation-Datasets. Name their folder as data.root.
name: plants
data: {source: plants.train.data, valid: plants.valid.data, test: plants.test.data}
trial:
  hidden_units: {low: 64, high: 256, log: true}
  learning_rate: {low: 0.03, high: 0.3, log: true}
  weight_decay: {low: 1e-6, high: 0.001, log: true}
  gibbs_steps: [1, 3]
  batch_size: 50
  sampler: pcd
  centered: true
  averaging: 5000
stop: {tolerance: 0.002, max_epochs: auto}
search: {objective: log_likelihood, trials: 16}
