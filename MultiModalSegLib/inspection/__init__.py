"""Looking inside a network: its size, receptive field, dead activations and kernels."""
