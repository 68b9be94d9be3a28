"""From a stored shape to the network's input: outliers, pose, sampling, unit box and grid."""
