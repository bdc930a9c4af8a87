"""The radio model: grid, antenna layouts, array shapes, codebook, channels and noise."""
