"""The small models of tests/interop/burn with real Burn's outputs, for the reader of their Rust source."""

from burn import judge
from burn.workshop import minor, native_extension
from goldens.suite import ROOT
from test_rust_source import inputs_of
from test_sketches import in_burn


def add(suite, model, release, command, file):
    outputs = {name: values.astype("float32") for name, values in in_burn(release, command, file).items()}
    name = f"{model}_{minor(release)}"
    suite.add_runs(name, file, [(inputs_of(model), outputs)], source=model, release=release)


def write(suite):
    for release in judge.RELEASES:
        extension = native_extension(release)
        for model in ["tree", "zoo"]:
            file = ROOT / f"tests/fixtures/burn/{release}/{model}-full.{extension}"
            add(suite, model, release, ["forward", model], file)
        add(suite, "layers", release, ["seeded", "layers"], suite.folder / f"layers-{minor(release)}.{extension}")
        if minor(release) >= 21:
            file = suite.folder / f"settings-{minor(release)}.{extension}"
            add(suite, "settings", release, ["port", "settings", "save"], file)
