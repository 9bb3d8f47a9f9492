"""Reads PTX modules and function bodies. Any fault in the text is an InputError with its line."""

import re

from samebits.asm.ptx.constants import integer
from samebits.asm.ptx.declarations import SPACES, declaration, parameter, skip_attribute
from samebits.asm.ptx.operands import instruction
from samebits.asm.ptx.syntax import Function, Label, Module, Scope, Statement, Variable
from samebits.asm.ptx.tokens import END, MAX_NESTING, Tokens, is_directive, is_word
from samebits.errors import InputError

_LINKAGES = (".visible", ".extern", ".weak", ".common")
_TUNING = (
    *(".maxnreg", ".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".noreturn"),
    *(".reqnctapercluster", ".explicitcluster", ".maxclusterrank", ".blocksareclusters"),
    *(".abi_preserve", ".abi_preserve_control"),
)
_DECLARATION_STARTS = (*SPACES, ".align")


def parse_module(text: str) -> Module:
    tokens = Tokens(text)
    module = _header(tokens)
    scope = Scope(variables=module.variables)
    while tokens.current != END:
        if _skip_annotation(tokens):
            continue
        if tokens.accept(".address_size"):
            module.address_size = integer(tokens)
            if module.address_size not in (32, 64):
                tokens.fail("the address size is 32 or 64")
        elif tokens.accept(".alias"):
            alias = tokens.identifier()
            tokens.expect(",")
            module.aliases[alias] = tokens.identifier()
            tokens.expect(";")
        else:
            _definition(tokens, module, scope)
    return module


def parse_statements(text: str) -> Function:
    """Read the text of an inline asm as the body of a function. Operands stay undeclared."""
    tokens = Tokens(text)
    function = Function("", False, 1, [], [])
    _body(tokens, function, Scope(), END)
    return function


def _header(tokens: Tokens) -> Module:
    if not tokens.accept(".version"):
        tokens.expected("`.version`, with which PTX begins")
    version = re.fullmatch(r"(\d{1,3})\.(\d{1,3})", tokens.current)
    if version is None:
        tokens.expected("a version such as 8.0")
    tokens.take()
    tokens.expect(".target")
    words = [tokens.identifier()]
    while tokens.accept(","):
        words.append(tokens.identifier())
    processors = [word for word in words if re.fullmatch(r"(sm|compute)_\d{2,3}[af]?", word)]
    if len(processors) != 1:
        tokens.fail("`.target` must name one processor, such as sm_90")
    return Module((int(version[1]), int(version[2])), processors[0].replace("compute", "sm"))


def _skip_annotation(tokens: Tokens) -> bool:
    """Debug information and pragmas, which change no result."""
    if tokens.current in (".loc", ".file", ".target"):
        tokens.skip_line()
    elif tokens.current == ".pragma":
        tokens.skip_past(";")
    elif tokens.current == ".section":
        tokens.skip_past("}")
    else:
        return tokens.accept(";")
    return True


def _definition(tokens: Tokens, module: Module, scope: Scope) -> None:
    linkage = tokens.take() if tokens.current in _LINKAGES else ""
    if tokens.current in (".func", ".entry"):
        function = _function(tokens, scope)
        function.visible = linkage == ".visible"
        known = module.functions.get(function.name)
        if known is None or known.body is None:
            module.functions[function.name] = function
        elif function.body is not None:
            raise InputError(f"`{function.name}` is defined twice", line=function.line)
    elif tokens.current.partition("::")[0] in _DECLARATION_STARTS:
        for variable in declaration(tokens, external=linkage == ".extern"):
            _declare(scope, variable)
    else:
        tokens.expected("a function or a variable")


def _function(tokens: Tokens, outer: Scope) -> Function:
    line = tokens.line
    is_kernel = tokens.take() == ".entry"
    if tokens.accept(".attribute"):
        skip_attribute(tokens)
    results = [] if is_kernel else _parameters(tokens)
    name = tokens.identifier()
    function = Function(name, is_kernel, line, results, _parameters(tokens))
    while tokens.current in (*_TUNING, ".pragma"):
        if not _skip_annotation(tokens):
            directive = tokens.take()[1:]
            function.tuning[directive] = _numbers(tokens)
    if tokens.accept("{"):
        scope = Scope(outer)
        for variable in results + function.parameters:
            _declare(scope, variable)
        _body(tokens, function, Scope(scope), "}")
    elif not (tokens.accept(";") or tokens.current == END or is_directive(tokens.current)):
        tokens.expected("`{` or `;`")
    return function


def _parameters(tokens: Tokens) -> list[Variable]:
    return tokens.separated(lambda: parameter(tokens), ")") if tokens.accept("(") else []


def _numbers(tokens: Tokens) -> tuple[int, ...]:
    numbers = [integer(tokens)] if tokens.current[:1].isdigit() else []
    while numbers and tokens.accept(","):
        numbers.append(integer(tokens))
    return tuple(numbers)


def _body(tokens: Tokens, function: Function, outermost: Scope, closer: str) -> None:
    statements: list[Statement] = []
    scopes = [outermost]
    while len(scopes) > 1 or tokens.current != closer:
        scope = scopes[-1]
        if tokens.current == END:
            tokens.expected("`}`")
        elif is_word(tokens.current) and tokens.following == ":":
            label = _label(tokens, scope)
            if label.targets is None:
                statements.append(label)
        elif tokens.accept("{"):
            if len(scopes) > MAX_NESTING:
                tokens.fail(f"nested more than {MAX_NESTING} deep")
            scopes.append(Scope(scope))
        elif len(scopes) > 1 and tokens.accept("}"):
            scopes.pop()
        elif tokens.current.partition("::")[0] in (*_DECLARATION_STARTS, ".extern"):
            for variable in declaration(tokens, external=tokens.accept(".extern")):
                _declare(scope, variable)
                function.variables.append(variable)
        elif not _skip_annotation(tokens):
            statements.append(instruction(tokens, scope))
    if closer != END:
        tokens.take()
    function.body = statements


def _label(tokens: Tokens, scope: Scope) -> Label:
    label = Label(line=tokens.line, name=tokens.identifier())
    tokens.expect(":")
    if label.name in scope.labels:
        raise InputError(f"the label `{label.name}` is defined twice", line=label.line)
    if tokens.accept(".branchtargets") or tokens.accept(".calltargets"):
        label.targets = tuple(tokens.separated(tokens.identifier, ";"))
    elif tokens.accept(".callprototype"):
        tokens.skip_past(";")
        label.targets = ()
    scope.labels[label.name] = label
    return label


def _declare(scope: Scope, variable: Variable) -> None:
    table = scope.variables if variable.count is None else scope.families
    known = table.get(variable.name)
    if known is None:
        table[variable.name] = variable
    elif known.external:
        # Uses between the declaration and the definition already hold the first.
        known.initial, known.shape = variable.initial, variable.shape
        known.external = variable.external
    elif not variable.external:
        raise InputError(f"`{variable.name}` is declared twice", line=variable.line)
