"""From a built-in name or a file to rows in 0..1. Nothing here imports torch."""
