"""Model files, and drawing samples from them. Nothing here imports torch."""
