# Likelihood on a density benchmark: 16 answers of a survey on disability.
# Its files are in UCLA-StarAI/Density-Estimation-Datasets. Name their folder as data.root.
name: nltcs
data: {source: nltcs.train.data, valid: nltcs.valid.data, test: nltcs.test.data}
trial:
  hidden_units: {low: 16, high: 128, log: true}
  learning_rate: {low: 0.03, high: 0.5, log: true}
  weight_decay: {low: 1e-7, high: 0.001, log: true}
  gibbs_steps: [1, 3]
  batch_size: 50
  sampler: pcd
  centered: true
  averaging: 5000
stop: {tolerance: 0.002, max_epochs: auto}
search: {objective: log_likelihood, trials: 16}
