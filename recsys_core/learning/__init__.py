"""Learning from the stream: the blend's weights, and how accurate each algorithm is."""
