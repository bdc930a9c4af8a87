"""Makes model bundles: channel sources, networks, the training loop and ONNX export."""
