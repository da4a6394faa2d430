"""The state of a search: Optuna's study, the account of trials, and the budget."""
