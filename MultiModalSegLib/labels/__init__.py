"""What the values of a label map and the names of segments mean."""
