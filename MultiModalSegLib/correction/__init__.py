"""Correcting labels by clicks."""
