"""Training through nnunetv2's own planner and trainer, which run in a process of their own."""
