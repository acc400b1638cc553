"""How many trials and iterations a run gets, and how they follow from a time budget."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from studies.durations import format_duration
from studies.errors import InputError

REDUCTION = 3  # Each rung is this much longer than the last, and one trial in this many goes on.
RUNGS = 3
WHOLE_TRIALS = 4  # That complete before any is pruned, and show which rungs to trust.
TRIAL_SHARE = 0.4  # Of a whole trial's cost, what the mean later trial takes.
SEARCH_SHARE = 0.5  # Of a time budget, what a trial's length is planned for.
LEAST_SEARCH, SEARCH_LIMIT = 0.2, 0.75  # Of it, between which the learning curves end the search.
ROUNDS = 4  # Trials that a worker should get, so that later proposals learn from earlier ones.
TIMED_TRIALS = 24
MAX_TIMED_TRIALS = 200
USEFUL_ITERATIONS = 450  # A tight budget buys fewer trials before it buys shorter ones.
FEWEST_ITERATIONS = 18
MOST_HALVED = 16  # No leg of a full run is shorter than this part of the whole.
SHORTEST_LEG = 25  # Iterations. Scoring the legs would else take far longer than training them.
BASELINE_SCORINGS = 3.5  # What making and scoring the baselines takes.
BASELINE_SHARE = 0.15
MAX_COUNT = 10**9


@dataclass(frozen=True, kw_only=True)
class Budget:
    trials: int = 40
    iterations: int = 50_000
    """Of a trial that is not pruned."""
    final_iterations: int = 1_000_000
    """Of the promoted model, its trial's included."""
    seconds: float = math.inf
    """The wall time of the whole run. Where it is finite, the counts above are upper limits."""

    def __post_init__(self) -> None:
        for name in ("trials", "iterations", "final_iterations"):
            count = getattr(self, name)
            if not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
                option = name.replace("_", "-")
                raise InputError(f"--{option} must be from 1 to {MAX_COUNT:,}, got {count!r}")
        if self.final_iterations < self.iterations:
            raise InputError(
                f"the full run continues a trial, so --final-iterations ({self.final_iterations:,})"
                f" must be at least --iterations ({self.iterations:,})"
            )
        if not self.seconds > 0:
            raise InputError(f"--time-budget must be positive, got {self.seconds}")

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def rungs(self) -> list[int]:
        """The iterations at which a trial is scored."""
        first = self.iterations // REDUCTION ** (RUNGS - 1)
        early = [first * REDUCTION**rung for rung in range(RUNGS - 1)] if first else []
        return [*early, self.iterations]


@dataclass(frozen=True, kw_only=True)
class BudgetRequest:
    """The parts of a budget that the user named."""

    trials: int | None = None
    iterations: int | None = None
    final_iterations: int | None = None
    seconds: float | None = None

    def over(self, defaults: Budget) -> Budget:
        """The defaults, with the named parts replaced. A default gives way to a named count."""
        iterations = _either(
            self.iterations,
            min(defaults.iterations, _either(self.final_iterations, MAX_COUNT)),
        )
        return Budget(
            trials=_either(self.trials, defaults.trials),
            iterations=iterations,
            final_iterations=_either(
                self.final_iterations, max(defaults.final_iterations, iterations)
            ),
            seconds=defaults.seconds if self.seconds is None else self.seconds,
        )


@dataclass(frozen=True, kw_only=True)
class Costs:
    """Seconds, as measured on this machine."""

    training: Callable[[int], float]
    """From scratch to this many iterations."""
    scoring: float
    """Of one model, with its side metrics."""
    opening: float = 0.0
    """Start-up, reading the data and measuring all this."""
    workers: int = 1
    """Trials at once."""
    gain: float = 1.0
    """How many times as fast they go together as one after another."""
    baselines: bool = False
    """Whether the closing scores the report's baselines."""

    def affording(self, seconds: float) -> "Costs":
        """With the baselines, unless they would take too much of this time budget."""
        return replace(self, baselines=BASELINE_SCORINGS * self.scoring <= BASELINE_SHARE * seconds)

    @property
    def closing(self) -> float:
        """The test score, the inspection and the report."""
        return (2.5 + BASELINE_SCORINGS * self.baselines) * self.scoring + 2

    def available(self, seconds: float) -> float:
        """What a time budget leaves for the search and the full run."""
        return seconds - self.opening - self.closing

    def trial(self, iterations: int) -> float:
        """A trial that is not pruned. Its early scores together cost about half of its last."""
        return self.training(iterations) + 1.5 * self.scoring

    def search(self, trials: int, iterations: int) -> float:
        """The first trials are not pruned, and fewer than the workers gain less."""
        first = min(trials, max(WHOLE_TRIALS, self.workers))
        busy = min(max(1, trials), self.workers)
        gain = min(busy, self.gain ** math.log(busy, self.workers)) if busy > 1 else 1
        return self.trial(iterations) * (first + TRIAL_SHARE * (trials - first)) / gain

    def full_run(
        self, iterations: int, final_iterations: int, training: float | None = None
    ) -> float:
        """`training` is its time without the scoring, for another recipe than the measured one."""
        if training is None:
            training = self.training(final_iterations) - self.training(iterations)
        first = max(iterations, final_iterations / MOST_HALVED, min(SHORTEST_LEG, final_iterations))
        legs = math.log2(final_iterations / first)
        return training + legs * self.scoring


def plan_search(
    requested: BudgetRequest, defaults: Budget, costs: Costs, flexible: bool = False
) -> Budget:
    """A time budget gives the counts that were not named. `flexible` trials may be fewer."""
    if requested.seconds is None:
        return requested.over(defaults)
    budget = requested.over(Budget(trials=max(TIMED_TRIALS, ROUNDS * costs.workers)))
    available = costs.available(budget.seconds)
    share = SEARCH_SHARE * available

    trials, iterations = requested.trials, budget.iterations
    if requested.iterations is None:
        iterations = largest(lambda n: costs.search(budget.trials, n) <= share, iterations)
        if requested.trials is None:
            useful = min(USEFUL_ITERATIONS, budget.iterations)
            least = LEAST_SEARCH * available + 2 * costs.scoring
            fewest = 2 * costs.workers
            fitting = largest(lambda n: costs.search(fewest, n) <= least, useful)
            iterations = max(iterations, fitting)
            if iterations < useful and costs.trial(iterations) > 2 * costs.training(iterations):
                # Trials would be mostly scoring, so the default gets all the time and all cores.
                first_leg = largest(lambda n: costs.training(n) <= LEAST_SEARCH * available, useful)
                trials, iterations = 1, max(iterations, first_leg)
        iterations = max(iterations, min(FEWEST_ITERATIONS, budget.iterations))
    most = max(MAX_TIMED_TRIALS, budget.trials)
    trials = trials or max(
        1, largest(lambda n: costs.search(n, iterations) <= SEARCH_LIMIT * available, most)
    )
    due = 1 if flexible or requested.trials is None else trials
    _require(
        budget.seconds,
        costs.opening + costs.closing + costs.search(due, iterations) / SEARCH_LIMIT,
        f"{due:,} trial{'s' * (due != 1)} of {iterations:,} iterations",
    )
    return replace(budget, trials=trials, iterations=iterations)


def plan_training(requested: BudgetRequest, defaults: Budget, costs: Costs) -> Budget:
    """The budget of one model without a search: a single trial that is also the full run."""
    timed = requested.seconds is not None
    iterations = _either(
        requested.iterations, Budget.final_iterations if timed else defaults.iterations
    )
    budget = replace(requested, trials=1, iterations=iterations, final_iterations=iterations).over(
        defaults
    )
    fewest = min(FEWEST_ITERATIONS, iterations)
    needed = costs.opening + costs.closing + costs.trial(fewest)
    _require(budget.seconds, needed, f"{fewest:,} iterations")
    return budget


def next_stop(start: int, target: int, shortest: int) -> int:
    """Where the full run's next leg ends. Legs double in length, and the last ends at `target`."""
    stop = target
    while stop // 2 - start >= max(shortest, target // MOST_HALVED, 0.4 * start, 1):
        stop //= 2
    return stop


def largest(fits: Callable[[int], bool], limit: int) -> int:
    """The largest count up to `limit` that fits, or 0. What fits must fit when smaller too."""
    return bisect.bisect_left(range(1, limit + 1), True, key=lambda count: not fits(count))


def _require(seconds: float, needed: float, work: str) -> None:
    if seconds < needed:
        raise InputError(
            f"--time-budget {format_duration(seconds)} is too short: start-up, {work} and the "
            f"scoring take about {format_duration(needed)} on this machine; allow "
            f"{format_duration(math.ceil(1.5 * needed))} or more, or ask for less"
        )


def _either(named: int | None, default: int) -> int:
    return default if named is None else named
