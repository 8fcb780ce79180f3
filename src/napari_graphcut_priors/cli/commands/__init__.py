"""One module per command, each with a docstring, `add_arguments` and `run`."""
