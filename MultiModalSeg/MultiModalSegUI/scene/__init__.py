"""The bridge between the MRML scene and the files that the worker reads and writes. No widgets."""
