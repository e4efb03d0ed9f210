"""Gives the test modules gputree's names in place of scikit-learn's, and counts the outcomes."""

from collections import Counter
from pathlib import Path

import pytest
import sklearn.ensemble
import sklearn.tree

import gputree
from tests.compat.cases import KNOWN_FAILURES, LEAST_PASSES, LEFT_OUT, kind_of


def name_of(node_id):
    file, test = node_id.split("::", 1)
    return f"{Path(file).stem}::{test}"


class Swap:
    def __init__(self):
        self.left_out, self.outcomes = Counter(), {}

    def pytest_collection(self):
        """Boosting is not swapped: its parameters follow LightGBM's."""
        for name in gputree.__all__:
            for module in (sklearn.tree, sklearn.ensemble):
                if name in module.__all__ and "Boosting" not in name:
                    setattr(module, name, getattr(gputree, name))

    def pytest_collection_modifyitems(self, items):
        kinds = [kind_of(name_of(item.nodeid), LEFT_OUT) for item in items]
        self.left_out.update(filter(None, kinds))
        items[:] = [item for item, kind in zip(items, kinds, strict=True) if not kind]

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.outcomes[name_of(report.nodeid)] = report.outcome

    def pytest_terminal_summary(self, terminalreporter):
        lines = [f"{count:5} left out: {kind}" for kind, count in self.left_out.items()]
        known = Counter(filter(None, self._failures().values()))
        lines += [f"{count:5} do not pass: {kind}" for kind, count in known.items()]
        lines += [f"      NEW FAILURE: {case}" for case in self._new_failures()]
        lines.append(f"{self._n_passed():5} of {len(self.outcomes)} pass")
        terminalreporter.write_line("\n".join(lines))

    def pytest_sessionfinish(self, session):
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            too_few = self._n_passed() < LEAST_PASSES and not session.config.option.keyword
            session.exitstatus = int(too_few or bool(self._new_failures()))

    def _n_passed(self):
        return len(self.outcomes) - len(self._failures())

    def _failures(self):
        failed = (case for case, outcome in self.outcomes.items() if outcome != "passed")
        return {case: kind_of(case, KNOWN_FAILURES) for case in failed}

    def _new_failures(self):
        return [case for case, kind in self._failures().items() if not kind]
