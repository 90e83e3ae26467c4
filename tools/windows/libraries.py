"""Builds every library that Emberscope needs on Windows and that the cache lacks.

`python3 libraries.py [SOURCE_PACKAGE...]` builds only those, with what they need.
"""

import sys

import dnnl
import linked
import loaded
import pictures
import qt
import sounds
from borrowed import borrow_all
from recipe import make
from workshop import BuildError

RECIPES = [*linked.RECIPES, *dnnl.RECIPES, *loaded.RECIPES, *pictures.RECIPES, *sounds.RECIPES, *qt.RECIPES]


def build(packages: list[str]) -> None:
    known = {recipe.package: recipe for recipe in RECIPES}
    if unknown := set(packages).difference(known):
        raise BuildError(f"There is no recipe for {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
    borrow_all()
    for package in packages or known:
        make(known[package])


if __name__ == "__main__":
    try:
        build(sys.argv[1:])
    except BuildError as error:
        sys.exit(str(error))
