"""Real Burn loads what Emberscope converts. docs/burn-compatibility.md describes the results."""

import itertools
import json
import os
import random
from pathlib import Path

import pytest
from burn import judge, matrix
from burn.answers import forward_differs, numbers_differ
from burn.matrix import STORES, Case, Verdict
from burn.workshop import PRECISIONS, Workshop, encodings, minor, native_extension
from emberscope import inspect, run

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS", ROOT.parent / "shared" / "corpus"))

WITH_RECORDERS = [release for release in judge.RELEASES if "mpk" in encodings(release)]
WITH_BURNPACK = [release for release in judge.RELEASES if "bpk" in encodings(release)]
PAIRS = list(itertools.product(judge.RELEASES, repeat=2))


@pytest.fixture(scope="module")
def workshop(tmp_path_factory: pytest.TempPathFactory) -> Workshop:
    return Workshop(tmp_path_factory.mktemp("burn"))


@pytest.fixture(scope="module", params=matrix.TEMPLATES)
def results(workshop: Workshop, request: pytest.FixtureRequest) -> list[matrix.Result]:
    return matrix.run_all(workshop, request.param)


def forward(release: str, model: str, *files: Path) -> list[dict]:
    return judge.ask(release, ["forward", model], [[file] for file in files])


def assert_same_forward(workshop: Workshop, source: str, stem: str, target: str, file: Path, **options) -> None:
    model = stem.split("-")[0].split("_")[0]
    [wanted] = forward(source, model, workshop.native(source, stem))
    [found] = forward(target, model, file)
    assert forward_differs(found, wanted, **options) is None


def test_the_judge_tells_other_weights_and_other_types_apart(workshop: Workshop) -> None:
    for release in judge.RELEASES:
        own = workshop.native(release, "zoo-full")
        files = own, workshop.template(release, own.name), workshop.native(release, "tree-full")
        wanted, other_weights, other_type = forward(release, "zoo", *files)
        assert "error" in other_type
        for name, numbers in wanted["outputs"].items():
            assert numbers_differ(other_weights["outputs"], {name: numbers}, 1e-2), name


def may_be_refused(case: Case) -> bool:
    source, target = case.source, case.target
    if case.template != "none":
        return case.template == "file" and target.encoding == "bin"
    if source.encoding == "bin":
        return (target.encoding, target.release) != ("bin", source.release) or has_guessed_kinds(case)
    if case.model == "mlp":
        return source.encoding in STORES and target.encoding == "bin"
    # Stores omit stateless fields, and 0.21 spells an array of them as one nil.
    lacks_fields = target.encoding not in STORES and (
        source.encoding in STORES or minor(source.release) == 21 > minor(target.release)
    )
    return target.encoding == "bin" or lacks_fields or case.moves_reset_gate or has_guessed_kinds(case)


def has_guessed_kinds(case: Case) -> bool:
    """Up to 0.13, halves and integers are both lists of whole numbers."""
    return (case.model, case.source.release, case.source.precision) == ("tree", "0.13", "half")


def allowed_verdicts(case: Case) -> set[Verdict]:
    return {Verdict.RIGHT, Verdict.REFUSED} if may_be_refused(case) else {Verdict.RIGHT}


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_converted_models_give_the_same_forward_pass(results: list[matrix.Result], source: str, target: str) -> None:
    chosen = [one for one in results if (one.case.source.release, one.case.target.release) == (source, target)]
    faults = [one for one in chosen if one.verdict not in allowed_verdicts(one.case)]
    assert chosen
    assert not faults, "\n".join(f"{one.case}: {one.verdict.value}: {one.detail[:300]}" for one in faults)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(judge.RELEASES, WITH_BURNPACK)))
def test_a_burnpack_for_no_version_loads_in_every_release(workshop: Workshop, source: str, target: str) -> None:
    at_hand = [judge.model_source("zoo")] if minor(source) < 17 else []  # for the reset gate of its Gru
    file = workshop.must_convert(workshop.native(source, "zoo-full"), "zoo-full.bpk", *at_hand)
    assert_same_forward(workshop, source, "zoo-full", target, file)


@pytest.mark.parametrize("release", WITH_RECORDERS)
@pytest.mark.parametrize("model", matrix.MODELS)
def test_bincode_takes_its_names_from_what_lies_at_hand(workshop: Workshop, release: str, model: str) -> None:
    source = workshop.source(release, f"{model}-full.bin")
    refused = workshop.convert(source, f"{model}-full.mpk")
    assert refused.refused
    assert "--template" in refused.messages
    for at_hand in (judge.model_source(model), workshop.template(release, f"{model}-full.json")):
        file = workshop.must_convert(source, f"{model}-full.mpk", at_hand)
        assert_same_forward(workshop, release, f"{model}-full", release, file, same_ids=True)


@pytest.mark.parametrize(
    ("release", "extension"),
    [(release, each) for release in judge.RELEASES for group in encodings(release).values() for each in group],
)
def test_a_save_keeps_all_that_was_not_edited(workshop: Workshop, release: str, extension: str) -> None:
    chance = random.Random(f"{release} {extension}")
    for model in matrix.MODELS:
        originals = [workshop.source(release, f"{model}-{precision}.{extension}") for precision in PRECISIONS]
        original = workshop.alone(chance.choice([file for file in originals if file.exists()]))
        floats = [
            one for one in inspect(original)["tensors"] if one["kind"] == "float" and "dtype" not in one["guessed"]
        ]
        step = {"op": "scale", "path": chance.choice(floats)["path"], "by": 2}
        recipe = original.with_name("recipe")
        recipe.write_text(json.dumps({"emberscope_recipe": 1, "steps": [step]}))
        saved = workshop.alone(original)
        run("edit", saved, saved, "--recipe", recipe, "--force")

        before, again, after = forward(release, model, original, original, saved)
        assert "params" in after, (step, after)
        edited = 0
        for old, twice, new in zip(before["params"], again["params"], after["params"], strict=True):
            factor = 1 if new["abs_sum"] == old["abs_sum"] else 2
            edited += factor - 1
            # Where Burn does not apply the file's ids, they differ with each load.
            wanted_id = old["id"] if old["id"] == twice["id"] else new["id"]
            assert new == old | {"id": wanted_id, "sum": old["sum"] * factor, "abs_sum": old["abs_sum"] * factor}, step
        assert edited == 1, step
        assert inspect(saved)["metadata"] == inspect(original)["metadata"]


@pytest.mark.parametrize("release", WITH_RECORDERS)
@pytest.mark.parametrize("model", matrix.MODELS)
def test_bincode_with_changed_values_loads_without_a_template(workshop: Workshop, release: str, model: str) -> None:
    file = workshop.must_convert(workshop.source(release, f"{model}-full.bin"), f"{model}-half.bin", precision="half")
    assert_same_forward(workshop, release, f"{model}-half", release, file, same_ids=True)


@pytest.mark.parametrize("release", WITH_RECORDERS)
@pytest.mark.parametrize(
    ("preset", "precision", "extension"),
    [
        ("Default", "full", "mpk"),
        ("Compact", "half", "mpk"),
        ("SensitiveCompact", "half", "bin.gz"),
        ("NoStdTraining", "full", "bin"),
        ("NoStdInference", "full", "memory.bin"),
        ("Debug", "full", "json"),
    ],
)
def test_presets_load_with_their_recorder(
    workshop: Workshop, release: str, preset: str, precision: str, extension: str
) -> None:
    source = workshop.source("0.18", "zoo-double.mpk")
    options = {"preset": preset, "burn_version": release, "template": judge.model_source("zoo")}
    file = workshop.must_convert(source, f"zoo-{precision}.{extension}", **options)
    assert_same_forward(workshop, "0.18", f"zoo-{precision}", release, file)


def record_encodings(release: str) -> list[str]:
    return ["mpk", "json", "bin"] if release in WITH_RECORDERS else ["bpk"]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_training_resumes_from_a_converted_model_and_optimizer(workshop: Workshop, source: str, target: str) -> None:
    own = [workshop.native(source, "mlp-full"), workshop.native(source, "adam-full")]
    [wanted] = judge.ask(source, ["resume"], [own])
    jobs = []
    for one, other in itertools.product(record_encodings(source), record_encodings(target)):
        model, optimizer = (workshop.source(source, f"{name}-full.{one}") for name in ("mlp", "adam"))
        template = judge.model_source("mlp")
        jobs.append(
            [
                workshop.must_convert(model, f"mlp-full.{other}", burn_version=target, template=template),
                workshop.must_convert(optimizer, f"adam-full.{other}", burn_version=target),
            ]
        )
    for job, found in zip(jobs, judge.ask(target, ["resume"], jobs), strict=True):
        assert "error" not in found, job
        assert numbers_differ(found["resumed"], wanted["resumed"], 1e-4) is None, job
        assert numbers_differ(found["resumed"], found["fresh"], 1e-2), "the optimizer's state went unused"


@pytest.mark.parametrize(("source", "target"), [pair for pair in PAIRS if minor(pair[0]) > 13])
def test_quantised_models_give_the_same_forward_pass(workshop: Workshop, source: str, target: str) -> None:
    originals = sorted(workshop.source(source, "").glob(f"mlp_q*-full.{native_extension(source)}"))
    assert originals
    if minor(target) == 20:  # its backend has no 4-bit tensors
        originals = [original for original in originals if "q4" not in original.name]
    extensions = [encoding for encoding in encodings(target) if encoding != "safetensors"]
    for original, wanted in zip(originals, forward(source, "mlp", *originals), strict=True):
        options = {"burn_version": target, "template": judge.model_source("mlp")}
        files = [workshop.must_convert(original, f"{original.stem}.{other}", **options) for other in extensions]
        for file, found in zip(files, forward(target, "mlp", *files), strict=True):
            assert forward_differs(found, wanted, sum_tolerance=1e-5) is None, file.name


@pytest.mark.parametrize(("source", "target"), PAIRS)
@pytest.mark.parametrize("kind", ["noam", "linear", "exponential", "cosine"])
def test_schedulers_go_on(workshop: Workshop, source: str, target: str, kind: str) -> None:
    [wanted] = judge.ask(source, ["schedule", kind], [[workshop.native(source, f"{kind}-full")]])
    # Up to 0.14 the record also holds the scheduler's settings, which later ones lack.
    lacks_settings = minor(target) <= 14 < minor(source) and kind != "noam"
    for one, other in itertools.product(record_encodings(source), record_encodings(target)):
        original = workshop.source(source, f"{kind}-full.{one}")
        converted = workshop.convert(original, f"{kind}-full.{other}", burn_version=target, scheduler=kind)
        if lacks_settings:
            assert converted.refused
            continue
        assert converted.status == 0, converted.messages
        [found] = judge.ask(target, ["schedule", kind], [[converted.file]])
        assert "error" not in found, (one, other)
        assert numbers_differ(found, wanted, 1e-12) is None, (one, other)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(WITH_RECORDERS, repeat=2)))
def test_a_record_that_is_no_module_keeps_its_scalars_and_tensors(workshop: Workshop, source: str, target: str) -> None:
    def content(state: dict) -> tuple:
        # The paths of the map's entries are ids, which 0.13 spells differently.
        return state["scalars"], sorted((row["kind"], row["shape"], row["sum"]) for row in state["tensors"])

    wanted = json.loads(workshop.source(source, "expected.json").read_text())["state-full"]
    for one, other in itertools.product(record_encodings(source), repeat=2):
        original = workshop.source(source, f"state-full.{one}")
        converted = workshop.convert(original, f"state-full.{other}", burn_version=target)
        # Only the Rust type says how wide a scalar is.
        if converted.refused and "bin" in (one, other):
            continue
        assert converted.status == 0, converted.messages
        assert one != "bin" or other == "bin", "guessed names were written"
        [found] = judge.ask(target, ["state"], [[converted.file]])
        assert "error" not in found, (one, other)
        assert content(found) == content(wanted), (one, other)


@pytest.mark.parametrize("target", WITH_BURNPACK)
def test_the_sample_exports_to_a_burnpack(workshop: Workshop, target: str) -> None:
    sample = ROOT / "resources" / "samples" / "fashion-mnist" / "model.mpk"
    [wanted] = forward("0.21", "fashion", sample)
    [found] = forward(target, "fashion", workshop.must_convert(sample, "fashion.bpk"))
    assert forward_differs(found, wanted) is None


@pytest.mark.parametrize("precision", [None, "full"])
def test_a_checkpoint_from_the_wild_exports_to_a_burnpack(workshop: Workshop, precision: str | None) -> None:
    checkpoint = CORPUS / "learner" / "mnist-0.16.1-half" / "checkpoint" / "model-10.mpk"
    if not checkpoint.exists():
        pytest.skip("set EMBERSCOPE_CORPUS to the folder of real model files")
    exported = workshop.must_convert(checkpoint, "mnist.bpk", precision=precision)
    wanted, found = forward("0.21", "mnist", checkpoint, exported)
    assert forward_differs(found, wanted) is None
