"""How text, tables, progress bars and images are shown."""
