"""Campaigns, and models entered by `seal`."""
