"""What ships beside the code: the theme, the verifier and the workflows."""

from collections.abc import Iterator
from pathlib import Path

from forecast_gym.records.canonical import sha256

PACKAGE = Path(__file__).parent.parent
WORKFLOWS = ("campaign.yml", "check.yml", "sweep.yml")

# A wheel, and a gym's copy, hold these inside the package. A checkout has them at its top.
_PACKED = (PACKAGE / "bundled").is_dir()
_ROOT = PACKAGE / "bundled" if _PACKED else PACKAGE.parent.parent
THEME = _ROOT / "site"


def verifier() -> bytes:
    return (_ROOT / "verify.py").read_bytes()


def workflow(name: str) -> bytes:
    return (_ROOT / ("workflows" if _PACKED else ".github/workflows") / name).read_bytes()


def is_released_verifier(script: bytes) -> bool:
    lines = (PACKAGE / "world" / "verifiers.txt").read_text(encoding="utf-8").splitlines()
    return sha256(script.replace(b"\r\n", b"\n")) in lines


def generator() -> Iterator[tuple[str, bytes]]:
    """The running package, laid out as in a wheel."""
    yield from ((path, data) for path, data in files_in(PACKAGE) if not path.startswith("bundled/"))
    yield from ((f"bundled/site/{path}", data) for path, data in files_in(THEME))
    yield from ((f"bundled/workflows/{name}", workflow(name)) for name in WORKFLOWS)
    yield "bundled/verify.py", verifier()


def files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        if file.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in parts):
            yield "/".join(parts), file.read_bytes()
