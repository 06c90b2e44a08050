"""The command that puts a round to several models at once."""
