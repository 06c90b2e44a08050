"""Replay of a ledger's bytes, and what it refuses. Nothing here touches a file, a clock or a network."""
