"""An evaluation's routing as tables, and its advice in words."""

from itertools import batched

from isogloss.evaluation.routing import Routing, StreamPolicy, Threshold
from isogloss.reports.tables import Cell, Table, Value
from isogloss.reports.text import number

STREAM_COLUMNS = (
    "Sure: only sure answers are routed, and the rest get the fallback. "
    "Best: at the deadline, the rest get their best answer."
)
_WORTH_A_NOTE = 0.1  # of the streams, that ended before their deadline


def threshold_table(routing: Routing) -> Table:
    """Whole recordings, at each least confidence."""
    costs = ["Cost, without waiting"] if routing.recommended else []
    table = Table("thresholds", ["Least confidence", "Routed, %", "Wrong among them, %", *costs])
    for threshold in routing.thresholds:
        table.add(f"{threshold.min_confidence:g}", *_outcome(threshold))
    return table


def stream_table(routing: Routing) -> Table:
    """A row for each error rate and deadline: with a fallback there, and with the best answer."""
    header = ["Error rate", "Deadline, s", "Mean wait, s", "Median, s"]
    for name in ("Sure", "Best"):
        header += [f"{name}: routed, %", f"{name}: wrong, %"]
        header += [f"{name}: cost"] if routing.recommended else []
    table = Table("streams", header)
    for sure, best in batched(routing.streams, 2):
        waits = (Value(x, False, 1) for x in (sure.mean_seconds, sure.median_seconds))
        settings = f"{sure.error_rate:g}", f"{sure.deadline:g}"
        table.add(*settings, *waits, *_outcome(sure), *_outcome(best))
    return table


def _outcome(policy: Threshold | StreamPolicy) -> list[Cell]:
    costs = [] if policy.cost is None else [Value(policy.cost, False)]
    return [Value(policy.routed), Value(policy.errors), *costs]


def advice(routing: Routing) -> list[str]:
    """The recommendation, and what a reader must know to take the tables rightly."""
    found = []
    if best := routing.recommended:
        assert best.cost is not None and routing.cost_of_no_routing is not None
        wait = (
            f", after a mean of {best.mean_seconds:.1f} s" if isinstance(best, StreamPolicy) else ""
        )
        errors = (
            "" if best.errors.value is None else f", {number(best.errors.value)}% of them wrongly"
        )
        verdict = (
            "Recommended" if best.cost < routing.cost_of_no_routing else "No setting pays. Best"
        )
        found += [
            f"{verdict}: {_flags(best)}",
            f"It routes {number(best.routed)}%{errors}{wait}. A caller costs "
            f"{number(best.cost, False)}, against {number(routing.cost_of_no_routing, False)} if "
            "all got the fallback at once.",
            "It was chosen on these same recordings, so expect it to do a little worse.",
        ]
    if routing.ended_early and routing.ended_early >= _WORTH_A_NOTE:
        found.append(
            f"{number(routing.ended_early)}% of the recordings ended undecided before the last "
            "deadline, and got their answer then. Longer ones would show what waiting brings."
        )
    return found


def _flags(policy: Threshold | StreamPolicy) -> str:
    if isinstance(policy, Threshold):
        return f"--min-confidence {policy.min_confidence:g}"
    flags = f"--error-rate {policy.error_rate:g} --deadline {policy.deadline:g}"
    if policy.at_deadline == "fallback":
        return f"{flags} --fallback NAME"
    return f"{flags}, with the best answer at the deadline"
