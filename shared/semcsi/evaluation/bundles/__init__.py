"""`evaluate`: bundles and their baselines, on the pilots of a bundle's grid."""
