"""Runs PTX on an NVIDIA card, with the arguments and results of the machine on the CPU."""

from samebits.machine.gpu.card import Card, CudaCard
from samebits.machine.gpu.runs import Runner

__all__ = ["Card", "CudaCard", "Runner"]
