"""The `cuda-harness` command. Each module with a command's name offers `add_arguments` and `run`."""
