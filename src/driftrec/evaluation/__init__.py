"""Protocols that compare models on a log, and what a log says about itself."""
