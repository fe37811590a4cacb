"""The model folder format, the catalogue, importers and the bundled weights."""
