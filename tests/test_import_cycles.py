"""The shipped packages have no import cycle, not even through a TYPE_CHECKING or function-level import."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

SHIPPED_PACKAGES = ("cdk_settle", "cdk_settle_cli", "cdk_settle_handlers", "cdk_settle_testing")


def test_no_shipped_module_is_part_of_an_import_cycle():
    graph = grimp.build_graph(*SHIPPED_PACKAGES, exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail("These modules import each other: " + " -> ".join(reversed(error.args[1])))
