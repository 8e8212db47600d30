"""One example: its data, its launches, its reference and the comparison."""
