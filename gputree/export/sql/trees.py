"""One output of one tree as a SQL expression."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gputree.export.conditions import Condition, Interval, exits
from gputree.export.sql.query import BREAK, Expression, Query, compose, indented
from gputree.model import BLEND, STOP, Column, Schema, Tree


@dataclass
class _Case:
    """A CASE that can still take WHENs in front. With none it is just its ELSE."""

    otherwise: Expression
    arms: list[tuple[str, Expression]] = field(default_factory=list)  # last first
    nesting: int = 0

    @property
    def constant(self) -> str | None:
        return None if self.arms or self.otherwise.height else self.otherwise.text

    def closed(self) -> Expression:
        if not self.arms:
            return self.otherwise
        lines = [f"WHEN {test} THEN {result.text}" for test, result in reversed(self.arms)]
        body = indented(BREAK + BREAK.join([*lines, f"ELSE {self.otherwise.text}"]))
        parts = [self.otherwise, *(result for _, result in self.arms)]
        return compose(f"CASE{body}{BREAK}END", parts, nests=1)


class TreeWriter:
    def __init__(self, query: Query, schema: Schema, tree: Tree) -> None:
        self.query, self.dialect, self.tree = query, query.dialect, tree
        self.columns = schema.columns
        self._zero = self.dialect.result(0.0)
        self._tests: dict[int, dict[int, str]] = {}
        self._flags: dict[str, Expression] = {}
        for node in (~tree.is_leaf).nonzero()[0].tolist():
            column = schema.columns[tree.feature[node]]
            self._tests[node] = {
                way: self._test(column, condition)
                for way, condition in exits(tree, node).items()
                if condition.missing or not condition.no_value or self._blends(node)
            }

    def expression(self, constants: Sequence[str]) -> Expression:
        """What the tree gives a row, where `constants` has what each node gives."""
        done: dict[int, _Case] = {}
        for node in reversed(range(self.tree.n_nodes)):
            own = _Case(Expression(constants[node]))
            if node in self._tests:
                results = {
                    way: done.pop(child) for way, child in enumerate(self.tree.children(node))
                }
                join = self._blend if BLEND in self._tests[node] else self._choose
                own = join(node, results | {STOP: own})
            done[node] = own
        return done[0].closed()

    def _blends(self, node: int) -> bool:
        return BLEND in (self.tree.missing_branch[node], self.tree.default_branch[node])

    def _choose(self, node: int, results: dict[int, _Case]) -> _Case:
        """The most deeply nested branch continues this CASE instead of opening its own.

        Nesting then grows only where two branches are equally nested, so it is at most the
        logarithm of the number of leaves, whatever the depth.
        """
        tests = self._tests[node]
        last = max(reversed(tests), key=lambda way: results[way].nesting)
        case = results[last]
        shared = case.constant
        if not case.arms:
            case.otherwise = self.query.nestable(case.otherwise)
        for way in reversed(tests):
            if way != last and (shared is None or results[way].constant != shared):
                result = self.query.nestable(results[way].closed())
                case.arms.append((tests[way], result))
                case.nesting = max(case.nesting, result.nesting + 1, case.otherwise.nesting + 1)
        return case

    def _blend(self, node: int, results: dict[int, _Case]) -> _Case:
        """A term for each branch, so that none is written twice. Adding 0 changes no bit."""
        tree, tests = self.tree, self._tests[node]
        terms, blends = [], self._blend_flag(node)
        for way, test in tests.items():
            if way == BLEND or results[way].constant == self._zero:
                continue
            result = self.query.nestable(results[way].closed())
            weight = 0.0 if way == STOP else tree.weight[tree.first_child[node] + way]
            text = result.text
            if weight:
                share = self.dialect.result(float(weight / tree.weight[node]))
                factor = f"CASE WHEN {blends.text} THEN {share} ELSE 1 END"
                test, text = f"{test} OR {blends.text}", f"{factor} * ({BREAK}{text})"
            text = f"CASE WHEN {test} THEN {indented(text)} ELSE {self._zero} END"
            terms.append(compose(text, [result, blends], nests=2))
        total = self.query.total(terms) if terms else Expression(self._zero)
        return _Case(total, nesting=total.nesting)

    def _blend_flag(self, node: int) -> Expression:
        """Whether a row blends here. A test that lists every level is long, so it is shared."""
        test, levels = self._tests[node][BLEND], self.columns[self.tree.feature[node]].levels
        if not levels or self.tree.n_levels[node] < len(levels):
            return Expression(test)
        if test not in self._flags:
            self._flags[test] = self.query.column(Expression(test), "blends")
        return self._flags[test]

    def _test(self, column: Column, condition: Condition) -> str:
        name = self.dialect.name(column.name)
        if condition.no_value:
            return f"{name} IS NULL" if condition.missing else "1 = 0"
        if condition.any_value:
            return "1 = 1" if condition.missing else f"{name} IS NOT NULL"
        if isinstance(condition, Interval):
            sign, bound = ("<=", condition.high) if condition.low is None else (">", condition.low)
            test = f"{name} {sign} {self.dialect.number(bound)}"
        else:
            levels = [self._level(column, code) for code in sorted(condition.codes)]
            test = f"{name} = {levels[0]}" if len(levels) == 1 else self.dialect.among(name, levels)
            test = f"NOT {test}" if condition.negated else test
        return f"{test} OR {name} IS NULL" if condition.missing else test

    def _level(self, column: Column, code: int) -> str:
        level = column.levels[code]
        if isinstance(level, str):
            return self.dialect.text(level)
        return self.dialect.number(level) if isinstance(level, float) else str(int(level))
