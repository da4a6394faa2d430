# Likelihood on a density benchmark: 60 bases of DNA, coded in 180 units.
# Its files are in UCLA-StarAI/Density-Estimation-Datasets. Name their folder as data.root.
name: dna
data: {source: dna.train.data, valid: dna.valid.data, test: dna.test.data}
trial:
  hidden_units: {low: 128, high: 400, log: true}
  learning_rate: {low: 0.03, high: 0.3, log: true}
  weight_decay: {low: 0.0002, high: 0.005, log: true}
  gibbs_steps: [1, 2]
  batch_size: 50
  sampler: pcd
  centered: true
  averaging: 5000
stop: {tolerance: 0.002, max_epochs: auto}
search: {objective: log_likelihood, trials: 16}
