"""Real kernels agree with NumPy in every form, pass `check`, and fail it with a planted fault."""

from pathlib import Path

import pytest

import samebits
from benchmarks.run.corpus import PASSED, examine

CORPUS = Path(__file__).parents[2] / "data" / "corpus"


@pytest.mark.parametrize("vendor", ["nvptx", "amdgcn"])
@pytest.mark.parametrize(
    "name",
    [
        "triton_softmax_f16",
        "triton_rope_bf16",
        "triton_dequantize_f16",
        "clang_silu_f16",
        "clang_rope_f16",
    ],
)
def test_a_kernel_of_the_corpus(vendor, name, tool):
    tool("llc-22")
    assert examine(CORPUS / vendor / f"{name}.ll") == PASSED


def test_a_matrix_kernel_is_unsupported_by_name_and_line():
    path = CORPUS / "amdgcn" / "triton_matmulrelu_f16.ll"
    verdict = samebits.check(path, target="gfx942").verdict
    assert verdict.word == "unsupported"
    assert "mfma" in verdict.reason
    assert "mfma" in path.read_text().splitlines()[verdict.line - 1]
