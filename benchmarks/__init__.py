"""Measurements. Each runs as `python -m benchmarks.<name>` and prints Markdown."""
