"""Cuts in time and metrics, on arrays."""
