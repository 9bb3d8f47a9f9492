"""Checking assembly against the IR that it was made from, or against other assembly."""
