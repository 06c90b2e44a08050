"""Proof of time, checked offline: RFC 3161 tokens and drand time-locks."""
