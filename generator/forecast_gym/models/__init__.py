"""Forecasters. A model is one function of a View and some targets, and returns the rows of a forecast table."""
