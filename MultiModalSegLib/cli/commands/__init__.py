"""One module a command, each with `add_arguments(parser)` and `run(arguments, reporter)`.

A module imports its workflow inside `run`, so that `--help` does not wait for torch.
"""
