"""Work that runs off the GUI thread: no VTK."""
