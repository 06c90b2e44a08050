"""A gym on a stand-in for GitHub."""
