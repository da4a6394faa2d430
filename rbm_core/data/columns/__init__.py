"""Which of a table's columns are units, and which are labels, ids, groups or counts."""
