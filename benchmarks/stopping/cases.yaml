# Each case is a config. Paths are relative to the data folder that the benchmark is given.
# `mnist` stands for 10,000 training and 2,000 validation rows of binarised MNIST.
data:
  bars: &bars {source: bars_and_stripes}
  digits: &digits {source: digits, label: none}
  mnist: &mnist {source: reference/mnist_binarized.npz, split: {valid: 0.03334, test: 0.8}}
  dna: &dna {source: density/dna.train.data, valid: density/dna.valid.data, label: none}
  mushrooms: &mushrooms {source: density/mushrooms.train.data, valid: density/mushrooms.valid.data, label: none}
  nltcs: &nltcs {source: density/nltcs.train.data, valid: density/nltcs.valid.data, label: none}
  plants: &plants {source: density/plants.train.data, valid: density/plants.valid.data, label: none}
  nips: &nips {source: density/nips.train.data, valid: density/nips.valid.data, label: none}

cases:
  bars, CD-1:
    data: *bars
    trial: {hidden_units: 8, learning_rate: 0.01, batch_size: 30, momentum: 0.8}
    stop: {max_epochs: 30000}
  bars, CD-10:
    data: *bars
    trial: {hidden_units: 8, learning_rate: 0.06, batch_size: 30, momentum: 0.8, gibbs_steps: 10}
    stop: {max_epochs: 15000}
  shifter:
    data: {source: shifter}
    trial: {hidden_units: 10, learning_rate: 0.1, batch_size: 96, momentum: 0.5}
    stop: {max_epochs: 6000}
  digits:
    data: *digits
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 32}
    stop: {max_epochs: 1000}
  dna:
    data: *dna
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 100}
    stop: {max_epochs: 600}
  mushrooms:
    data: *mushrooms
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 100}
    stop: {max_epochs: 300}
  nltcs:
    data: *nltcs
    trial: {hidden_units: 100, learning_rate: 0.1, batch_size: 100}
    stop: {max_epochs: 60}
  MNIST, CD-1:
    data: *mnist
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 100}
    stop: {max_epochs: 50}
  MNIST, PCD:
    data: *mnist
    trial: {hidden_units: 14, learning_rate: 0.03, batch_size: 100, sampler: pcd}
    stop: {max_epochs: 50}
  mushrooms, PCD:
    data: *mushrooms
    trial: {hidden_units: 14, learning_rate: 0.05, batch_size: 50, sampler: pcd}
    stop: {max_epochs: 600}
  mushrooms, PCD, 20 hidden:
    data: *mushrooms
    trial: {hidden_units: 20, learning_rate: 0.05, batch_size: 50, sampler: pcd}
    stop: {max_epochs: 600}
  digits, λ = 1:
    data: {source: digits}
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 32, lambda: 1, k: 5}
    stop: {max_epochs: 1000}
    search: {objective: log_likelihood}

  # The defaults were chosen without these. If you tune on one, move it up.
  plants:
    data: *plants
    trial: {hidden_units: 14, learning_rate: 0.1, batch_size: 100}
    stop: {max_epochs: 200}
  plants, PCD:
    data: *plants
    trial: {hidden_units: 14, learning_rate: 0.03, batch_size: 100, sampler: pcd}
    stop: {max_epochs: 200}
  nips:
    data: *nips
    trial: {hidden_units: 14, learning_rate: 0.02, batch_size: 100}
    stop: {max_epochs: 1500}
  nips, overfitting:
    data: *nips
    trial: {hidden_units: 16, learning_rate: 0.03, batch_size: 20, sampler: pcd}
    stop: {max_epochs: 1500}
  digits, λ = 0.5, whole loss:
    data: {source: digits}
    trial: {hidden_units: 16, learning_rate: 0.1, batch_size: 32, lambda: 0.5, k: 5}
    stop: {max_epochs: 2000}
    search: {objective: validation_error}
