"""A segmentation node under correction by clicks."""
