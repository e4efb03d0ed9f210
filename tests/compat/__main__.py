"""`python -m tests.compat [PYTEST OPTIONS]`, for example `-k warm_start --tb=short`."""

import os
import sys
from pathlib import Path

import pytest
import sklearn

from tests.compat.cases import FILES
from tests.compat.plugin import Swap

home = Path(sklearn.__file__).parent
options = ["-c", os.devnull, f"--rootdir={home}", "-p", "no:cacheprovider"]
quiet = ["-q", "-rN", "--tb=no", "--disable-warnings"]
files = [str(home / file) for file in FILES]
sys.exit(pytest.main([*options, *quiet, *files, *sys.argv[1:]], plugins=[Swap()]))
