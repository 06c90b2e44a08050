"""The command that prints a public post."""
