"""How specs are recognised and their tests named."""

from collections.abc import Mapping, Sequence

MARKER = FIXTURE = "cuda_case"
REPORT_ATTRIBUTE = "cuda_dispatch"


def is_spec(file_name: str) -> bool:
    return f".{file_name}".endswith((".case.yaml", ".case.yml"))


def names_of_tests(case: str, variants: Sequence[Mapping[str, object]]) -> list[str]:
    """Such as `ramp[BLOCK-256]`: `-k` cannot parse an equals sign."""
    labels = ["-".join(f"{key}-{_value_text(value)}" for key, value in v.items()) for v in variants]
    # Different values can read alike, such as 1 and "1".
    unique = [f"{label}-{n}" if labels.count(label) > 1 else label for n, label in enumerate(labels)]
    return [f"{case}[{label}]" if label else case for label in unique]


def _value_text(value: object) -> str:
    text = str(value)
    return text if text.isprintable() else repr(text)[1:-1]
