"""The model families. Each is a folder here whose `family` module holds `FAMILY`."""

import importlib
import pkgutil
from functools import cache
from typing import TYPE_CHECKING

from riskweave.errors import NotFound

if TYPE_CHECKING:
    from riskweave.families.base import Family


@cache
def family_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def family_named(name: str) -> "Family":
    if name not in family_names():
        raise NotFound(f"{name[:100]!r} is not a model family. The families are: {', '.join(family_names())}.")
    return importlib.import_module(f"{__name__}.{name}.family").FAMILY
