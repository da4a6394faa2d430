"""A sweep's report.html: a single file, with its figures, that works offline."""
