"""The sweep folder and what is stored in it. docs/reference/sweep-folder.md gives the format."""
