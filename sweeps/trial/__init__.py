"""One trial: training, saving its state, and scoring. It needs no Ray, MLflow or Optuna."""
