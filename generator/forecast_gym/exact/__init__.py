"""Arithmetic that decides: integers and rationals, never floats."""
