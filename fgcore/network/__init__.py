"""The two recipes of the fused-feature grid network, and the backends that run them."""
