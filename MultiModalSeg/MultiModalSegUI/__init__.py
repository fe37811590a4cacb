"""The Slicer side of MultiModalSeg: `panels` use `scene` and `runtime`, which know nothing of each other."""
