"""A SELECT in steps, so that no expression outgrows a database's parser."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gputree.export.sql.dialects import Dialect

MAX_STEPS = 200
_MAX_HEIGHT = 200  # of an expression's syntax tree; DuckDB and SQLite stop at 1,000
# Users' text can hold line breaks, so indenting marks its own with the one character it cannot.
BREAK = "\0"


class Expression(NamedTuple):
    text: str
    nesting: int = 0  # of CASEs and parentheses
    height: int = 0
    needs: frozenset[str] = frozenset()  # columns that earlier steps compute


def compose(text: str, parts: Sequence[Expression], nests: int = 0) -> Expression:
    """The expression `text`, which was written `nests` levels around the texts of `parts`."""
    return Expression(
        text,
        max(part.nesting for part in parts) + nests,
        max(part.height for part in parts) + 1 + nests,
        frozenset().union(*(part.needs for part in parts)),
    )


def indented(text: str) -> str:
    return text.replace(BREAK, BREAK + "  ")


class Query:
    """Step 0 reads the table. Each later step adds columns and passes on those still needed."""

    def __init__(self, dialect: Dialect, taken_names: Iterable[str]) -> None:
        self.dialect = dialect
        longest = max((len(name) - len(name.lstrip("_")) for name in taken_names), default=0)
        self.prefix = "_" * (longest + 1)  # of every name that the query makes up
        self._steps: list[dict[str, Expression]] = [{}]
        self._step_of: dict[str, int] = {}

    def column(self, expression: Expression, stem: str = "part") -> Expression:
        """Compute `expression` once, in a step of its own, and refer to it by name."""
        step = 1 + max((self._step_of[name] for name in expression.needs), default=0)
        if step > MAX_STEPS:
            raise ValueError(
                f"this model needs more than {MAX_STEPS} steps in {self.dialect.title}: "
                "prune it, set max_depth or use fewer trees"
            )
        if step == len(self._steps):
            self._steps.append({})
        name = f"{self.prefix}{stem}{len(self._step_of)}"
        self._steps[step][name], self._step_of[name] = expression, step
        return Expression(name, needs=frozenset([name]))

    def nestable(self, expression: Expression) -> Expression:
        """`expression` in a form that another can be written around."""
        fits = expression.nesting < self.dialect.max_nesting and expression.height < _MAX_HEIGHT
        return expression if fits else self.column(expression)

    def total(self, terms: Sequence[Expression]) -> Expression:
        """The sum from left to right, since another order would round differently."""
        run: list[Expression] = []
        for term in terms:
            if len(run) == _MAX_HEIGHT:
                run = [self.column(_sum(run))]
            run.append(term)
        return _sum(run)

    def render(self, source: str, inputs: dict[str, str], outputs: dict[str, Expression]) -> str:
        """`inputs` maps names, which every step can use, to readings of `source`."""
        selects = [_items(outputs)]
        needed = {name for output in outputs.values() for name in output.needs}
        for step in reversed(self._steps[1:]):
            needed -= step.keys()
            selects.append([*inputs, *sorted(needed), *_items(step)])
            needed.update(name for expression in step.values() for name in expression.needs)
        selects.append([f"{reading} AS {name}" for name, reading in inputs.items()] or ["1"])
        selects.reverse()
        widest = max(map(len, selects))
        if widest > self.dialect.max_columns:
            raise ValueError(
                f"this model needs {widest} columns at once, and the limit in "
                f"{self.dialect.title} is {self.dialect.max_columns}: prune it, or use DuckDB"
            )

        names = [f"{self.prefix}step{index}" for index in range(len(selects) - 1)]
        *steps, last = map(_select, selects, [source, *names])
        fence = self.dialect.fence and BREAK + self.dialect.fence
        tables = [
            f"{name} AS ({indented(BREAK + step + fence)}{BREAK})"
            for name, step in zip(names, steps, strict=True)
        ]
        return f"{self.dialect.preamble}WITH {', '.join(tables)}{BREAK}{last}\n".replace(
            BREAK, "\n"
        )


def _sum(terms: list[Expression]) -> Expression:
    total = compose(f"{BREAK}+ ".join(term.text for term in terms), terms)
    return total._replace(height=total.height + len(terms))


def _items(columns: dict[str, Expression]) -> list[str]:
    return [f"{expression.text} AS {name}" for name, expression in columns.items()]


def _select(items: list[str], source: str) -> str:
    return f"SELECT{indented(BREAK + f',{BREAK}'.join(items))}{BREAK}FROM {source}"
