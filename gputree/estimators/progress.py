"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(shown: bool, unit: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts finished units."""
    if not shown:
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    counted = "{task.completed:,.0f}" + ("" if total is None else f" of {total:,}")
    columns = "Training", BarColumn(), f"{counted} {unit}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda count: bar.advance(task, count)
