"""The papers' experiments. run.py is the way in."""
