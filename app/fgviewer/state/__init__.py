"""What the window shows, as frozen values: no Qt and no VTK."""
