# All four verbs and samebits-llc, from whichever installation is first on PATH.
set -euxo pipefail

samebits compile examples/softmax_step.ll --target sm_90 -o step.ptx
samebits compile examples/softmax_step.ll --target gfx942 -o step.s
samebits check examples/softmax_step.ll step.ptx
samebits check examples/softmax_step.ll step.s
samebits run step.ptx 1.5 2 3
samebits prove examples/fold_right.ll
samebits-llc -mcpu=sm_80 -filetype=null examples/softmax_step.ll

# With no ocml installed, this takes the package's one data file.
samebits compile - --target gfx942 -o pow.s <<'END'
define float @f(float %x, float %y) {
  %r = call float @llvm.pow.f32(float %x, float %y)
  ret float %r
}
END
