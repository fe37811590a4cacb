"""Volumes, cases and data sets on disk; geometry; label conventions."""
