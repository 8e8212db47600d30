"""One line of the result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    figure: str
    target: str = ""
    holds: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "holds", False: "MISSED", None: ""}[self.holds]
        return f"| {self.what} | {self.figure} | {self.target} | {verdict} |"


def at_most(what: str, value: float, limit: float, unit: str, detail: str = "") -> Row:
    return Row(what, _figure(value, unit, detail), f"at most {limit:g}{unit}", value <= limit)


def at_least(what: str, value: float, limit: float, unit: str, detail: str = "") -> Row:
    return Row(what, _figure(value, unit, detail), f"at least {limit:g}{unit}", value >= limit)


def not_run(what: str, cause: Exception) -> Row:
    return Row(what, f"not run: {' '.join(str(cause).split())}")


def _figure(value: float, unit: str, detail: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number}{unit} ({detail})" if detail else f"{number}{unit}"
