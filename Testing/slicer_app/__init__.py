"""Checks that run inside the 3D Slicer application. docs/architecture.md says how to run and add one."""
