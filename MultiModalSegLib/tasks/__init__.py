"""One folder for each built-in task. Shared code reaches it only through its task.toml."""
