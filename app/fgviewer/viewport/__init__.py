"""The 3D view with its overlays and tools."""
