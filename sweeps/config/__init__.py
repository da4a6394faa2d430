"""The config: its schema, how it is read, and how its faults are explained."""
