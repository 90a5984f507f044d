"""The package's layout, beyond what the import contracts can say. Imports that are only for types count too."""

import ast
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import tailwright as tw

PACKAGE = Path(tw.__file__).parent


def folder_of(module):
    is_folder = (PACKAGE.parent / module.replace(".", "/")).is_dir()
    return module if is_folder else module.rpartition(".")[0]


def test_no_two_folders_form_a_cycle_not_even_with_a_parent():
    graph, imported = grimp.build_graph("tailwright", cache_dir=None), defaultdict(set)
    for module in graph.modules - {"tailwright.__main__"}:
        folders = set(map(folder_of, graph.find_modules_directly_imported_by(module)))
        imported[folder_of(module)] |= folders - {folder_of(module)}
    order = list(TopologicalSorter(imported).static_order())  # raises on a cycle
    assert order.index("tailwright.fitting") < order.index("tailwright.models.growth")


def test_each_public_class_name_has_one_meaning():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
