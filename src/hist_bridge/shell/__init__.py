"""A command line, its exit code and its output: which programs ran, how each went, and what it did."""
