"""The little that is read from C++ without a compiler."""

COMMENT_OR_STRING = (
    r"//(?:\\\n|[^\n])*|/\*.*?\*/"
    r"""|R"(?P<delimiter>[^\s()\\]*)\(.*?\)(?P=delimiter)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
)
"""A pattern, for `re.S`. Matching these first keeps a search out of them."""
