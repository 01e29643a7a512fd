import ast
from pathlib import Path

import yieldcast

LAYERS = [
    "core",
    "harvest",
    "imagery",
    "weather",
    "features",
    "skill",
    "models",
    "tasks",
    "views",
    "simulate",
    "api",
    "app",
    "cli",
]
PACKAGE = Path(yieldcast.__file__).parent


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which would hide from this check"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("yieldcast."))


def test_imports_flow_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    backwards = [
        f"{path.relative_to(PACKAGE)} imports {other}"
        for position, layer in enumerate(LAYERS)
        for path in (PACKAGE / layer).rglob("*.py")
        for other in imported_layers(path)
        if other not in LAYERS[: position + 1]
    ]
    assert backwards == []


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(yieldcast, name).__doc__ for name in yieldcast.__all__)
