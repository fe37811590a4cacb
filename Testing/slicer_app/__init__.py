"""Checks that run inside the 3D Slicer application. docs/slicer.md says how to run them and add one."""
