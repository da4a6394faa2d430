"""Folders and files that may be local or on S3."""
