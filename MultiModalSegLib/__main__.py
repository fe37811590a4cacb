"""`python -m MultiModalSegLib` is the `multimodalseg` command."""

import sys

from MultiModalSegLib.cli.main import process_main

sys.exit(process_main())
