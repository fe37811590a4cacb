"""A comparison in the scene: its nodes, views, plots and tables."""
