"""Writes tests/fixtures/goldens, or only the suites that are named. The README there explains the files."""

import importlib
import sys
import warnings

from goldens.suite import Suite

SUITES = ["kernels", "torchscript", "programs", "sketches", "modules", "operations", "conversions", "rust"]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or SUITES:
        if name not in SUITES:
            sys.exit(f"There is no suite '{name}'. Choose from: {', '.join(SUITES)}.")
        with Suite(name) as suite:
            importlib.import_module(f"goldens.{name}").write(suite)
