"""Markdown tables of our figures beside the papers'."""
