"""One compilation: normalise, link, optimise, run our passes, emit, assemble.

Every line that an error or a remark names is a line of the user's own text.
"""

from samebits import passes
from samebits.codegen import llvm, load
from samebits.codegen.emit import emit_amdgcn, emit_ptx, with_wait_states
from samebits.codegen.machine import WAVE64
from samebits.codegen.options import CompileOptions
from samebits.codegen.prepare import Prepared, prepare, run_passes
from samebits.codegen.source import Source, SourceLike, read_source
from samebits.errors import InputError, SamebitsError
from samebits.records import Record
from samebits.targets import PtxVersion


class Remark(Record):
    """What a rule did at one site, or why it did not. The place is from debug info if any."""

    file: str | None
    line: int | None
    function: str
    rule: str
    fired: bool
    message: str

    @staticmethod
    def of(found: passes.Remark, file: str | None, line: int | None) -> "Remark":
        file, line = found.source or (file, line)
        return Remark(file, line, found.function, found.rule, found.fired, found.message)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file or "<text>", self.line) if part)
        return f"{place}: remark: {self.message} [{self.rule}]"


class Compiled(Record):
    text: str
    """The assembly, or the IR if `emit` is "llvm"."""
    target: str
    ir: str
    """The IR after our passes."""
    binary: bytes | None = None
    """The cubin or hsaco, if `emit` is "binary"."""
    remarks: tuple[Remark, ...] = ()
    warnings: tuple[str, ...] = ()


def compile_source(source: SourceLike | Source, options: CompileOptions) -> Compiled:
    source = read_source(source)
    try:
        return compile_prepared(prepare(source, options), source.name, options)
    except SamebitsError as error:
        raise error.at(file=source.name) from None


def generate(ir: str, prepared: Prepared, needs: PtxVersion | None = None) -> tuple[str, list[str]]:
    """LLVM's assembly for `ir` on the prepared machine, and its warnings."""
    places = prepared.text.places
    try:
        if prepared.least_ptx is None:
            return emit_amdgcn(ir, prepared.machine, places)
        if prepared.ptx and needs and needs > prepared.ptx:
            raise InputError(f"the code needs PTX {needs}, not {prepared.ptx}")
        version = prepared.ptx or max(prepared.least_ptx, needs or prepared.least_ptx)
        return emit_ptx(ir, prepared.machine, places, version, may_raise=not prepared.ptx)
    except llvm.Refused as error:
        message = f"our passes wrote IR that LLVM refuses, which is a bug in samebits: {error}"
        raise SamebitsError(" ".join([message, *error.culprits[:1]])) from None


def compile_prepared(prepared: Prepared, name: str | None, options: CompileOptions) -> Compiled:
    text, target = prepared.text, prepared.target
    keeps_dialect = (
        options.emit == "llvm" and prepared.is_as_written and text.respelled != text.original
    )
    given = prepared.ir
    if keeps_dialect:
        from samebits.codegen.plain import with_named_results

        given = with_named_results(text.original)
    transformed = run_passes(given, prepared, options)
    ir, warnings = transformed.text, list(prepared.warnings)
    if not keeps_dialect:
        refuse_unknown_intrinsics(ir, prepared)

    output, binary = ir, None
    if options.emit != "llvm":
        output, llvm_warnings = generate(ir, prepared, transformed.min_ptx)
        warnings += llvm_warnings
        output = with_wait_states(output, target.name)
    if options.emit == "binary":
        from samebits.codegen.binary import assemble

        binary = assemble(output, wave64=WAVE64 in ir)

    lines = text.places.of_lines(given) if transformed.remarks else {}
    remarks = tuple(Remark.of(found, name, lines.get(found.line)) for found in transformed.remarks)
    return Compiled(output, target.name, ir, binary, remarks, tuple(warnings))


def refuse_unknown_intrinsics(ir: str, prepared: Prepared) -> None:
    """Only now, because our passes lower some that LLVM 22 does not know."""
    load.refuse_calls(prepared.unknown_intrinsics, ir, prepared.text.places)
