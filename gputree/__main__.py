import sys

from gputree.cli import main

sys.exit(main())
