"""Looking inside a network. Unlike the rest of `evaluation`, this needs torch."""
