"""The sweep folder and what is stored in it. docs/sweep-folder.md gives the format."""
