"""One claim about a set of samples: a figure, that of real held-out data, and a limit."""

from dataclasses import dataclass, field

LIKENESS, USE, DISCLOSURE = "likeness", "use", "disclosure"
QUESTIONS = {
    LIKENESS: "Is it like the real data?",
    USE: "Is it useful?",
    DISCLOSURE: "Does it disclose anyone?",
}
ERRORS = 4  # Standard errors that a limit allows for chance. The worst of many parts is judged.


@dataclass(frozen=True, kw_only=True)
class Check:
    question: str
    name: str
    """The fault that it looks for, which names its finding."""
    label: str
    meaning: str
    """Of the figure, in plain words."""
    value: float
    real: float
    """What real held-out data scores in the samples' place."""
    limit: float
    problem: str
    """The finding, should it fail. `{value}` and `{real}` stand for the two figures."""
    columns: list[str] = field(default_factory=list)
    lower: bool = False
    """Whether the limit is a lower one."""
    share: bool = True
    """Whether the figures are shares, and shown in percent."""

    @property
    def failed(self) -> bool:
        return self.value < self.limit if self.lower else self.value > self.limit

    def number(self, value: float) -> str:
        return f"{value:.1%}" if self.share else f"{value:.3f}"

    @property
    def sentence(self) -> str:
        """The columns' names are the user's text, so they join it last."""
        text = self.problem.format(value=self.number(self.value), real=self.number(self.real))
        return (
            f"{' and '.join(self.columns)}: {text}" if self.columns else text[0].upper() + text[1:]
        )


def share_limit(usual: float, rows: int, samples: int, tolerance: float) -> float:
    """For a share of the samples, where so many real `rows` have the `usual` one."""
    chance = min(max(usual, 1 / (rows + 2)), 0.5)
    error = (chance * (1 - chance) * (1 / rows + 1 / samples)) ** 0.5
    return float(usual + (ERRORS - 1) * error + tolerance)
