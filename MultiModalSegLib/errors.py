"""The one error that users can mend themselves."""


class InputError(ValueError):
    """Bad input. The message names the file, the cause and the remedy; the command line exits 2."""
