"""How like the data a set of samples is, beside how like it real rows are."""
