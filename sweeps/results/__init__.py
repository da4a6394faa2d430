"""A sweep as people read it: its progress, its leaderboard, warnings and the `Sweep` class."""
