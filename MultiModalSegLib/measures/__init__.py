"""Figures taken from a segmentation."""
