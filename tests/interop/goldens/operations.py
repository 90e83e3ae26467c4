"""Real Burn's result of each operation on tensors, for the reader of Rust source."""

from burn import judge
from burn.workshop import minor, native_extension
from goldens.modules import add


def write(suite):
    for release in judge.RELEASES:
        file = suite.folder / f"operations-{minor(release)}.{native_extension(release)}"
        add(suite, "operations", release, ["seeded", "operations"], file)
