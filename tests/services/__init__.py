"""Loopback stand-ins for the services that a gym calls."""
