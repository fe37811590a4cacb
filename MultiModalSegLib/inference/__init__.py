"""Volumes in, labels out."""
