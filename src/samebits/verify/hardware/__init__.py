"""Compares the PTX model, and compiled code, with what an NVIDIA card computes."""
