"""The source and the weights that Emberscope generates now. Have test_codegen.py pass before you keep them."""

import onnx
import safetensors.numpy
from codegen import cases
from emberscope import convert, run
from goldens.suite import ROOT, from_root
from test_codegen import VARIANTS

# The other files differ little from crate to crate.
WHOLE_CRATES = {"scopes", "scopes_half", "random_normal", "where", "linear", "sample"}
SKETCHED = {
    "sample": ("resources/samples/fashion-mnist/model.mpk", ["--sketch", "tests/fixtures/sketches/fashion.sketch"]),
    "zoo": ("tests/fixtures/burn/0.21/zoo-half.mpk", ["--sketch", "tests/interop/sketches/zoo.sketch"]),
    "tagger": ("tests/fixtures/port/fresh.mpk", ["--sketch", "tests/interop/sketches/tagger.sketch"]),
}


def add(suite, name, release, model, options):
    """Returns the case's part of the release's source file."""
    key, crate = f"{name}_{release}", suite.scratch / release / name
    options = ["--burn-version", release, *options]
    run("codegen", ROOT / model, crate, *(ROOT / each if "/" in each else each for each in options))
    files = ["src/model.rs", *(["src/lib.rs", "src/tests.rs"] if name in WHOLE_CRATES else [])]
    record = next(crate.glob("model.?pk"))
    suite.cases[key] = {"model": model, "options": options, "release": release, "files": files}
    # The sample's weights are large, and its layers are in other cases.
    if name != "sample":
        convert(record, crate / "weights.safetensors", "--layout", "keep")
        suite.keep(key, safetensors.numpy.load_file(crate / "weights.safetensors"))
        suite.cases[key]["record"] = record.name
    return "".join(f"//// {key} {file}\n{(crate / file).read_text()}\n" for file in files)


def write(suite):
    for name in cases.CASES:
        onnx.save(cases.build(name)[1], suite.folder / f"{name}.onnx")
    for release in cases.RELEASES:
        parts = [
            add(suite, variant, release, from_root(suite.folder / f"{name}.onnx"), ["--precision", precision])
            for variant, (name, precision) in VARIANTS.items()
            if release in cases.CASES[name][3]
        ]
        if release == "0.22":
            parts += [add(suite, name, release, *source) for name, source in SKETCHED.items()]
        (suite.folder / f"burn-{release}.txt").write_text("".join(parts).rstrip() + "\n")
