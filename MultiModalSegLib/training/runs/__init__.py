"""The run folder: checkpoints, status, logs and pictures."""
