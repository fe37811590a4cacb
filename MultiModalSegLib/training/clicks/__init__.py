"""Training a click model: wrong labels, simulated clicks, and the loss."""
