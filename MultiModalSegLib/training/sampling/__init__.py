"""From examples to augmented batches of patches."""
