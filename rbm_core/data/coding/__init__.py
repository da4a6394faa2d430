"""How stored values become units in 0..1, and how units become stored values again."""
