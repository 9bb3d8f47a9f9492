"""Turns statements into blocks: control flow here, all else through the other modules."""

from collections.abc import Callable, Mapping

from samebits.asm.ptx.syntax import Function, Instruction, Label, Module, Name, Operand
from samebits.errors import InputError, SamebitsError, Unsupported
from samebits.lift.program import (
    Block,
    Branch,
    Exit,
    Jump,
    NotModelled,
    Terminator,
    Trap,
    Undefined,
)
from samebits.lift.ptx import memory, warps
from samebits.lift.ptx.arithmetic import Arithmetic, move
from samebits.lift.ptx.availability import check_instruction
from samebits.lift.ptx.context import Context
from samebits.lift.ptx.decode import Modifiers, form_of, wrong_operand_count
from samebits.lift.ptx.fusion import possible_fusions
from samebits.semantics.ptx import Origin, find_form
from samebits.terms import Term, bv

Handler = Callable[[Context], None]

_WITHOUT_EFFECT = (
    *("prefetch", "prefetchu", "applypriority", "nanosleep", "pmevent"),
    "setmaxnreg",
)
_HANDLERS: dict[str, Handler] = {
    "mov": move,
    "ld": memory.load,
    "ldu": memory.load,
    "st": memory.store,
    "atom": memory.atomic,
    "red": memory.atomic,
    "fence": memory.fence,
    "griddepcontrol": memory.named_fence,
    "membar": memory.fence,
    "cp": memory.copy,
    "cvta": memory.convert_address,
    "isspacep": memory.is_in_space,
    "createpolicy": memory.create_policy,
    "bar": warps.barrier,
    "barrier": warps.barrier,
    "shfl": warps.shuffle,
    "vote": warps.vote,
    "activemask": warps.active_mask,
    "elect": warps.elect,
    "match": warps.match,
    "redux": warps.reduce,
    "trap": lambda context: context.step(Trap()),
    **dict.fromkeys(_WITHOUT_EFFECT, lambda context: None),
}


class Body:
    """`leave` ends the last block and each `ret`. What the `module`'s target lacks is an error."""

    def __init__(
        self,
        function: Function,
        context: Context,
        leave: Terminator,
        *,
        handlers: Mapping[str, Handler],
        module: Module | None = None,
        fuses_divisions: bool = False,
        origin: Origin = Origin.ASSEMBLY,
    ) -> None:
        self._function = function
        self._context = context
        self._leave = leave
        self._module = module
        fusions = possible_fusions(function)
        if not fuses_divisions and any(each.product.is_quotient for each in fusions):
            context.assumptions.add("an approximate division is not fused into an addition")
            fusions = [each for each in fusions if not each.product.is_quotient]
        self._arithmetic = Arithmetic(context, fusions, origin)
        self._handlers: dict[str, Handler] = {
            **_HANDLERS,
            "bra": self._branch,
            "brx": self._indexed_branch,
            "ret": lambda _: self._end_if(context.guard, leave),
            "exit": lambda _: self._end_if(context.guard, Exit()),
            **handlers,
        }
        self._blocks: list[Block] = []
        self._labels: dict[Label, str] = {}
        self._label = context.fresh_name("$entry")
        self._line = function.line

    def lift(self) -> tuple[Block, ...]:
        for statement in self._function.body or ():
            self._line = statement.line
            if isinstance(statement, Label):
                self._close(Jump(self._name(statement)), self._name(statement))
                continue
            try:
                self._instruction(statement)
            except SamebitsError as error:
                raise error.at(line=statement.line) from None
        self._close(self._leave, "")
        return _reachable(self._blocks)

    def _instruction(self, instruction: Instruction) -> None:
        context = self._context
        if self._module:
            check_instruction(instruction, self._module)
        context.begin(instruction)
        done = len(context.steps)
        try:
            if form := form_of(instruction):
                self._arithmetic.lift(form)
            elif instruction.opcode in self._handlers:
                self._handlers[instruction.opcode](context)
            elif (
                find_form(instruction.opcode, instruction.modifiers)
                and instruction.opcode[0] != "v"
            ):
                raise wrong_operand_count(instruction)
            else:
                raise Unsupported(instruction.mnemonic)
        except Unsupported as error:
            del context.steps[done:]
            context.begin(instruction)
            context.step(NotModelled(f"not modelled: {error.message}"))

    def _name(self, label: Label) -> str:
        if label not in self._labels:
            self._labels[label] = self._context.fresh_name(label.name)
        return self._labels[label]

    def _find(self, operand: Operand) -> Label:
        name = operand.name if isinstance(operand, Name) else ""
        label = self._context.instruction.scope.label(name)
        if label is None:
            raise InputError(f"there is no label `{name}` here" if name else "expected a label")
        return label

    def _place(self, operand: Operand) -> str:
        label = self._find(operand)
        if label.targets is not None:
            raise InputError(f"`{label.name}` is no place in the code")
        return self._name(label)

    def _close(self, terminator: Terminator, following: str) -> None:
        steps = self._context.steps
        self._blocks.append(Block(self._label, tuple(steps), terminator, self._line))
        steps.clear()
        self._label = following

    def _jump_if(self, condition: Term, target: str) -> None:
        following = self._context.fresh_name("$next")
        always = condition is bv.TRUE
        self._close(Jump(target) if always else Branch(condition, target, following), following)

    def _end_if(self, condition: Term, terminator: Terminator) -> None:
        Modifiers(self._context.instruction).finish(0, ignoring=("uni",))
        if condition is bv.TRUE:
            self._close(terminator, self._context.fresh_name("$next"))
        else:
            ending = self._context.fresh_name("$end")
            self._jump_if(condition, ending)
            self._blocks.append(Block(ending, (), terminator, self._line))

    def _branch(self, context: Context) -> None:
        (target,) = Modifiers(context.instruction).finish(1, ignoring=("uni",))
        self._jump_if(context.guard, self._place(target))

    def _indexed_branch(self, context: Context) -> None:
        selector, table = Modifiers(context.instruction).finish(2, ignoring=("idx", "uni"))
        index = context.word(selector)
        for number, name in enumerate(self._find(table).targets or ()):
            self._jump_if(context.guard & bv.eq(index, number), self._place(Name(name)))
        context.step(Undefined("a branch index past the end of its list"))
        if context.guard is bv.TRUE:
            self._close(Exit(), context.fresh_name("$next"))


def _reachable(blocks: list[Block]) -> tuple[Block, ...]:
    by_label = {block.label: block for block in blocks}
    seen, waiting = set(), [blocks[0].label]
    while waiting:
        label = waiting.pop()
        if label in seen or label not in by_label:
            continue
        seen.add(label)
        match by_label[label].terminator:
            case Jump(target):
                waiting.append(target)
            case Branch(_, if_true, if_false):
                waiting += [if_true, if_false]
    return tuple(block for block in blocks if block.label in seen)
