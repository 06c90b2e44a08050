"""Typed rows, their canonical bytes, and what people type to make them."""
