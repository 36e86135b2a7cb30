"""Everything that measures. Run a module with `python -m tests.benchmarks.NAME --help`."""
