"""The workbench's dock panels."""
