"""Proving and checking: where the compiler and the model meet."""
