"""The code keeps to the layers of docs/design.md, and has the names that docs/papers.md gives."""

import ast
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENTRIES = {"__init__", "__main__"}
UPWARD = {("result", "large")}


def column(page, number):
    """The names in backticks in one column of a page's tables, row by row."""
    lines = (ROOT / "docs" / page).read_text("utf-8").partition("## From a file")[0].splitlines()
    rows = (line.split(" | ") for line in lines if line.startswith("| "))
    return [re.findall(r"`([\w.]+)/?`", row[number]) for row in rows]


def imports():
    """Each part of the package, with every module that it imports, even inside a function."""
    for path in (ROOT / "bsslab").rglob("*.py"):
        part = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, (prefix + alias.name).split(".")) for alias in node.names)


LAYER = {name: depth for depth, names in enumerate(column("design.md", 1)) for name in names}
IMPORTS = [(part, module) for part, module in imports() if part not in ENTRIES]


def test_the_table_lists_every_part():
    parts = {module.name for module in pkgutil.iter_modules([ROOT / "bsslab"])}
    assert parts - ENTRIES == set(LAYER)


def test_imports_point_up_the_table():
    own = {(part, m[1]) for part, m in IMPORTS if m[0] == "bsslab" and m[1:] and m[1] in LAYER}
    assert {(part, other) for part, other in own if LAYER[other] > LAYER[part]} == UPWARD


def test_the_sampler_the_networks_and_the_radar_stand_alone():
    for part in ("bayes", "learned", "sar"):
        users = {user for user, module in IMPORTS if module[:2] == ["bsslab", part]} - {part}
        assert all(LAYER[user] == LAYER["widgets"] for user in users)


def test_torch_and_widgets_stay_in_their_parts():
    def users(*libraries):
        return {part for part, module in IMPORTS if module[0] in libraries}

    assert users("torch") == {"learned"}
    assert {LAYER[part] for part in users("ipywidgets", "bqplot")} == {LAYER["widgets"]}


def test_importing_the_package_loads_only_numpy_and_pywavelets():
    script = """
import sys, numpy, numpy.random, pywt
before = set(sys.modules)
import bsslab
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"numpy"} == {"bsslab"}


def test_the_map_of_the_papers_names_what_exists():
    names = {name for names in column("papers.md", 2) for name in names}
    assert len(names) > 50
    for name in names:
        pkgutil.resolve_name(f"bsslab.{name}")
