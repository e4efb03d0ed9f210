"""A SELECT in steps, so that no expression outgrows a database's parser."""

from collections.abc import Sequence
from typing import NamedTuple

from gputree.export.sql.dialects import Dialect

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
    """Step 0 has the columns as the trees compare them, after any steps that prepare text. Each
    later step adds columns and passes on those still needed."""

    def __init__(self, dialect: Dialect, table: list[str], columns: list[str]) -> None:
        self.dialect, self._table, self._columns = dialect, table, columns
        start, taken = dialect.name_start, [name.lower() for name in [*table, *columns]]
        longest = max(len(name) - len(name.lstrip(start)) for name in taken)
        self.prefix = start * (longest + 1)  # of every name that the query makes up
        self._preparations: list[list[str]] = []
        self._steps: list[dict[str, Expression]] = [{}]
        self._step_of: dict[str, int] = {}

    def prepared(self, expression: str, step: int) -> str:
        """Compute `expression` in that one of the steps before step 0, and refer to it by name."""
        if step == len(self._preparations):
            self._preparations.append([])
        name = f"{self.prefix}cell{step}_{len(self._preparations[step])}"
        self._preparations[step].append(f"{expression} AS {name}")
        return name

    def column(self, expression: Expression, stem: str = "part") -> Expression:
        """Compute `expression` once, in a step of its own, and refer to it by name."""
        step = 1 + max((self._step_of[name] for name in expression.needs), default=0)
        if step > self.dialect.max_steps:
            raise ValueError(
                f"this model needs more than {self.dialect.max_steps} steps in "
                f"{self.dialect.title}: prune it, set max_depth or use fewer trees"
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

    def render(
        self, inputs: dict[str, str], kept: list[str], outputs: dict[str, Expression]
    ) -> str:
        """`inputs` maps quoted names, which every step can use, to readings of the table `t`."""
        syntax = self.dialect
        source, kept = ".".join(map(syntax.name, self._table)), list(map(syntax.name, kept))
        as_stored = all(value == f"t.{name}" for name, value in inputs.items())
        if syntax.plain and as_stored and len(self._steps) == 1:
            return self._statement([], _select([*kept, *_items(outputs)], source))

        carried = {f"{self.prefix}keep{index}": name for index, name in enumerate(kept)}
        selects = [[*(f"{alias} AS {name}" for alias, name in carried.items()), *_items(outputs)]]
        # Qualified, because SQLite takes a bare quoted name that it does not know for a string.
        inputs = inputs | {alias: f"t.{name}" for alias, name in carried.items()}
        needed = {name for output in outputs.values() for name in output.needs}
        for step in reversed(self._steps[1:]):
            needed -= step.keys()
            selects.append([*inputs, *sorted(needed), *_items(step)])
            needed.update(name for expression in step.values() for name in expression.needs)
        selects.append([f"{value} AS {name}" for name, value in inputs.items()] or ["1 AS unused"])
        used = {syntax.name_key(name): f"t.{syntax.name(name)}" for name in self._columns}
        for index, items in reversed(list(enumerate(self._preparations))):
            selects.append([*(["t.*"] if index else used.values()), *items])
        selects.reverse()
        widest = max(*map(len, selects), len(used) + sum(map(len, self._preparations)))
        if widest > syntax.max_columns:
            raise ValueError(
                f"this model needs {widest} columns at once, and the limit in "
                f"{syntax.title} is {syntax.max_columns}: prune it, or use DuckDB"
            )

        names = [f"{self.prefix}step{index}" for index in range(len(selects) - 1)]
        *steps, last = map(_select, selects, [f"{name} AS t" for name in [source, *names]])
        fence = syntax.fence and BREAK + syntax.fence
        tables = [
            f"{name} AS ({indented(BREAK + step + fence)}{BREAK})"
            for name, step in zip(names, steps, strict=True)
        ]
        return self._statement(tables, last)

    def _statement(self, tables: list[str], last: str) -> str:
        preamble = self.dialect.preamble and f"-- {self.dialect.preamble}{BREAK}"
        steps = f"WITH {', '.join(tables)}{BREAK}" if tables else ""
        return f"{preamble}{steps}{last}{BREAK}".replace(BREAK, "\n")


def _sum(terms: list[Expression]) -> Expression:
    total = compose(f"{BREAK}+ ".join(term.text for term in terms), terms)
    return total._replace(height=total.height + len(terms))


def _items(columns: dict[str, Expression]) -> list[str]:
    return [f"{expression.text} AS {name}" for name, expression in columns.items()]


def _select(items: list[str], source: str) -> str:
    return f"SELECT{indented(BREAK + f',{BREAK}'.join(items))}{BREAK}FROM {source}"
