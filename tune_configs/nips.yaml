# Likelihood on a density benchmark: the presence of 500 words in papers.
# Its files are in UCLA-StarAI/Density-Estimation-Datasets. Name their folder as data.root.
name: nips
data: {source: nips.train.data, valid: nips.valid.data, test: nips.test.data}
trial:
  hidden_units: {low: 32, high: 256, log: true}
  learning_rate: {low: 0.003, high: 0.05, log: true}
  weight_decay: {low: 0.0001, high: 0.03, log: true}
  gibbs_steps: [1, 3]
  batch_size: 50
  sampler: pcd
  centered: true
  averaging: 5000
stop: {tolerance: 0.002, max_epochs: auto}
search: {objective: log_likelihood, trials: 16}
