"""`python -m MultiModalSegLib` is the `multimodalseg` command."""

import sys

from MultiModalSegLib.cli.main import main

sys.exit(main())
