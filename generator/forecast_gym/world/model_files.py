"""A model's code: found, hashed, and run afresh for each fit so that nothing is remembered between dates."""

import ast
import builtins
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from forecast_gym.records.canonical import sha256, to_json
from forecast_gym.records.names import suggestion
from forecast_gym.records.references import Reference, read_reference
from forecast_gym.records.refusals import Refused, refused
from forecast_gym.world.inputs import read_input

MAX_CODE_BYTES = 2**22


class Code(NamedTuple):
    """All that a worker needs to run a model, with no shared disk."""

    # The model's file and those beside it that it imports, by module name. Empty for an installed module.
    sources: Mapping[str, str]
    module: str
    folder: str
    # The hash of what the function rests on.
    digest: str


def read_code(reference: Reference, base: Path) -> Code:
    try:
        if not reference.is_file:
            return Code({}, reference.where, "", _installed_digest(reference.where))
        file = (base / reference.where).resolve()
        sources, waiting = dict[str, str](), [file]
        while waiting:
            if (own := waiting.pop()).stem not in sources:
                sources[own.stem] = importlib.util.decode_source(read_input(own, MAX_CODE_BYTES))
                waiting += _beside(ast.parse(sources[own.stem], own.name), file.parent)
        return Code(sources, file.stem, str(file.parent), _digest(sources, file, reference.function))
    except (ImportError, SyntaxError, ValueError) as error:
        raise _unusable(reference, error) from error


def specification(reference: Reference, code: Code) -> str:
    """The hash of a model's code and settings. Its file's name and place are no part of it."""
    return sha256(to_json([code.digest, reference.call]))


def function_in(code: Code, reference: Reference) -> Callable[..., Any]:
    module = _run(code, code.module, {}) if code.sources else importlib.import_module(code.module)
    function = getattr(module, reference.function, None)
    if not callable(function):
        hint = suggestion(reference.function, [name for name, own in vars(module).items() if callable(own)])
        problem = f"{reference.where} has no function {reference.function}."
        raise refused("bad-model", problem, f"{hint}Name a function of a view and targets.", str(reference))
    return function  # type: ignore[no-any-return]


def load_function(reference: str, base: Path) -> Callable[..., object]:
    """A model with its settings filled in, for live use."""
    named = read_reference(reference)
    if named.tuned:
        problem = f"Only a backtest can tune {', '.join(named.tuned)}."
        raise refused("bad-model", problem, "Give the values that the backtest chose last.", reference[:100])
    try:
        function = function_in(read_code(named, base), named)
    except Refused:
        raise
    except Exception as error:
        raise _unusable(named, error) from error
    return partial(function, **named.settings) if named.settings else function


def described(error: BaseException) -> str:
    """An error in a model, with the last line that it passed in a model's own file."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    lines = [line for _, line in traceback.walk_tb(error.__traceback__)]
    own = [(f.f_code, line) for f, line in zip(frames, lines, strict=True) if "__model__" in f.f_globals]
    place = f" (line {own[-1][1]} of {Path(own[-1][0].co_filename).name})" if own else ""
    return f"{type(error).__name__}: {error}".rstrip(": .")[:500] + place


def _unusable(reference: Reference, error: Exception) -> Refused:
    problem = f"The model cannot be loaded: {described(error)}."
    return refused("bad-model", problem, "Correct it, or its name, and run the command again.", str(reference))


def _run(code: Code, name: str, loaded: dict[str, ModuleType]) -> ModuleType:
    def importing(wanted: str, *arguments: Any, **options: Any) -> ModuleType:
        if wanted in code.sources:
            return loaded.get(wanted) or _run(code, wanted, loaded)
        return builtins.__import__(wanted, *arguments, **options)

    # Registered under a name of its own, because dataclasses and pickle look a class's module up.
    module = loaded[name] = sys.modules[f"_model_{name}"] = ModuleType(f"_model_{name}")
    file = str(Path(code.folder, f"{name}.py"))
    vars(module).update(__file__=file, __model__=True, __builtins__=vars(builtins) | {"__import__": importing})
    exec(_compiled(code.sources[name], file), vars(module))
    return module


@lru_cache(maxsize=64)
def _compiled(source: str, file: str) -> CodeType:
    return compile(source, file, "exec")


def _beside(tree: ast.AST, folder: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        yield from (file for name in names if (file := folder / f"{name}.py").is_file())


def _digest(sources: Mapping[str, str], file: Path, function: str) -> str:
    """Of the statements that the function can reach, so that adding a rival to its file does not change it."""
    source = sources[file.stem]
    statements, reached, needed = ast.parse(source).body, set[ast.stmt](), {function}
    while found := [s for s in statements if s not in reached and ((n := _defines(s)) is None or n & needed)]:
        reached.update(found)
        needed.update(node.id for statement in found for node in ast.walk(statement) if isinstance(node, ast.Name))
    kept = [statement for statement in statements if statement in reached]
    lines = source.split("\n")
    texts = [lines[min(own.lineno for own in (s, *getattr(s, "decorator_list", ()))) - 1 : s.end_lineno] for s in kept]
    imported, waiting = dict[str, str](), [own for statement in kept for own in _beside(statement, file.parent)]
    while waiting:
        if (name := waiting.pop().stem) not in imported:
            imported[name] = sources[name]
            waiting += _beside(ast.parse(sources[name]), file.parent)
    return sha256(to_json([texts, imported]))


def _defines(statement: ast.stmt) -> set[str] | None:
    """The names that a statement binds, or None if it may do more than that."""
    match statement:
        case ast.FunctionDef() | ast.ClassDef():
            ours = all(ast.unparse(own).startswith(("features(", "dataclass")) for own in statement.decorator_list)
            return {statement.name} if ours else None
        case ast.Import() | ast.ImportFrom() if statement.names[0].name != "*":
            return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Expr(value=ast.Constant()):
            return set()
    return None


def _installed_digest(module: str) -> str:
    """Of the module, and of the files beside it if it is in a package."""
    found = importlib.util.find_spec(module)
    if not found or not found.origin or not found.has_location:
        raise ImportError(f"there is no module {module}, and a file's name must end in .py")
    files = sorted(Path(found.origin).parent.glob("*.py")) if found.parent else [Path(found.origin)]
    return sha256(to_json([module, [sha256(file.read_bytes().replace(b"\r\n", b"\n")) for file in files]]))
