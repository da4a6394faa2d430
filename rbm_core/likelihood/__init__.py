"""The log-likelihood of a finished model: exact, by AIS in both directions, and bounded."""
