"""Taking turns, and the cells that tell of several rounds."""
import statistics
from typing import Callable, Iterable, Sequence, TypeVar

Result = TypeVar("Result")


def alternate(measure: Callable[[str], Result], names: Iterable[str], rounds: int) -> dict[str, list[Result]]:
    """Every other round runs backwards, so that a machine that drifts favours nobody."""
    results: dict[str, list[Result]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in list(results)[::-1 if turn % 2 else 1]:
            results[name].append(measure(name))
    return results


def above(values: Iterable[float], unprofiled: Iterable[float]) -> list[float]:
    base = statistics.median(unprofiled)
    return [value - base for value in values]


def cell(values: Sequence[float], digits: int = 1) -> str:
    spread = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.{digits}f}{spread}"


def ratio(ours: Iterable[float], others: Iterable[float]) -> str:
    """Of each round's own pair."""
    return cell([mine / other for mine, other in zip(ours, others)], 2)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
