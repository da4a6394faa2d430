"""A sweep as people read it: its progress, its leaderboard and the `Sweep` class."""
