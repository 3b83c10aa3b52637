"""Packs the server's judgewatch/emit.py as judgewatch/emit/__init__.py.

The two distributions then have no file in common, so either can be uninstalled from an environment
that holds both. Without the server, `judgewatch` is a namespace package.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKED = {"emit.py": "judgewatch/emit/__init__.py", "py.typed": "judgewatch/emit/py.typed"}


class PackEmit(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        for name, packed in PACKED.items():
            if not (root / packed).exists():  # An sdist has its own copy.
                build_data["force_include"][str(root.parent / "core/judgewatch" / name)] = packed
