"""The sketches of tests/interop/sketches with real Burn's outputs. ResNet-18's checkpoint is too large to keep."""

import numpy as np
from burn import judge
from burn.workshop import native_extension
from goldens.suite import ROOT, from_root
from test_sketches import SAMPLE, SKETCHES, fixed, in_burn, in_emberscope, sketch_for


def add(suite, name, model, sketch, inputs, wanted, release=None):
    used = sketch_for(suite.scratch, sketch.stem, release) if release else sketch
    ours = in_emberscope(suite.scratch, model, inputs, "--sketch", used)
    # Burn reports flat lists, and gives a lone output no name.
    wanted = dict(zip(ours, wanted.values(), strict=True)) if len(wanted) == 1 else wanted
    outputs = {key: wanted[key].astype("float32").reshape(array.shape) for key, array in ours.items()}
    settings = {"sketch": from_root(sketch), "also_exported": True} | ({"release": release} if release else {})
    suite.add_runs(name, model, [(inputs, outputs)], **settings)


def write(suite):
    fixtures = ROOT / "tests/fixtures"
    for release in judge.RELEASES:
        extension = native_extension(release)
        file = fixtures / f"burn/{release}/zoo-full.{extension}"
        wanted = in_burn(release, ["forward", "zoo"], file)
        add(suite, f"zoo_{release}", file, SKETCHES / "zoo.sketch", {"x": fixed(1, 4, 4)}, wanted, release)

        file = suite.folder / f"quirks-{release.replace('.', '-')}.{extension}"
        wanted = in_burn(release, ["seeded", "quirks"], file)
        stated = None if extension == "mpk" else release  # a record names its release
        add(suite, f"quirks_{release}", file, SKETCHES / "quirks.sketch", {"x": fixed(2, 4, 6)}, wanted, stated)

    file = suite.folder / "settings.mpk"
    wanted = in_burn("0.21", ["port", "settings", "save"], file)
    add(suite, "settings", file, SKETCHES / "settings.sketch", {"x": fixed(2, 8, 6)}, wanted)

    file, inputs = fixtures / "port/fresh.mpk", {"features": fixed(1, 5, 8), "tokens": np.array([[3, 1, 4, 1, 5]])}
    add(suite, "tagger", file, SKETCHES / "tagger.sketch", inputs, in_burn("0.21", ["port", "tagger", "run"], file))

    file = SAMPLE / "model.mpk"
    wanted = in_burn("0.21", ["forward", "fashion"], file)
    add(suite, "sample", file, fixtures / "sketches/fashion.sketch", {"images": fixed(2, 1, 28, 28)}, wanted)
