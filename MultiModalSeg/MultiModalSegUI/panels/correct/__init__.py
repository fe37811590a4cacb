"""Correct, in the Segment tab's result."""
