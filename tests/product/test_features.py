import pkgutil
from importlib import import_module

import judgewatch
from judgewatch.features import FEATURES, OPERATIONS
from judgewatch.runtime.operations import operations_in


def test_the_list_of_features_names_exactly_the_modules_with_operations():
    found = pkgutil.walk_packages(judgewatch.__path__, "judgewatch.")
    everywhere = operations_in(import_module(one.name) for one in found if "__" not in one.name)
    listed = {f"judgewatch.{name}.{one}" for name, modules in FEATURES.items() for one in modules}
    assert everywhere == OPERATIONS
    assert {one.function.__module__ for one in everywhere.values()} == listed
