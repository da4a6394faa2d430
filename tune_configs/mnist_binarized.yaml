# Likelihood on binarised MNIST, with 500 hidden units.
# docs/measurements/likelihood.md has the result with 1,000.
# It reads the original IDX files. Name their folder as data.root.
name: mnist_binarized
data:
  source: train-images-idx3-ubyte.gz
  test: t10k-images-idx3-ubyte.gz
  split: {valid: 0.05}
  binarize: sample
trial:
  learning_rate: [0.04, 0.06]
  weight_decay: 2e-5
  hidden_units: 500
  batch_size: 100
  sampler: pcd
  gibbs_steps: 2
  centered: true
  averaging: 20000
# The likelihood goes on rising slowly, so a lower stop.tolerance buys a little more with more time.
stop: {every: 5, max_epochs: auto}
search: {objective: log_likelihood, method: grid, recheck: 2}
