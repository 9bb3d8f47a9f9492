"""The Python API: one module per verb, exported by the package on first use."""
