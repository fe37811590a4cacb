"""Recipes, sampling, augmentation, losses and the loop."""
