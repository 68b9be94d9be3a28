"""The generator of the bundled furniture. Lengths are meters, Z is up, and fronts face -Y."""
