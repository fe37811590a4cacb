"""A stand-in for the 3D Slicer application, for tests.

The scene, its logics and the renderers are Slicer's own, from `slicer-core`. The application object, the
scripted-module classes and the Qt bindings are imitations that offer less than the real ones, never more:
code that reaches for anything else fails here rather than in a user's Slicer.
"""
