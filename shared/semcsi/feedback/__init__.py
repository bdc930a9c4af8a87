"""Model bundles, and the encoder and decoder that run them."""
