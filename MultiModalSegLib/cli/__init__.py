"""Arguments, progress bars and the worker's event stream."""
