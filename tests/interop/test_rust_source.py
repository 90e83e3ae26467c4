"""Checkpoints that real Burn saved give Burn's outputs from their Rust source, and so does their ONNX export."""

import shutil
from pathlib import Path

import pytest
from burn import judge
from burn.workshop import encodings, minor, native_extension
from emberscope import run
from test_sketches import differing, fixed, in_burn, in_emberscope, in_onnxruntime

# Each model with the name and the shape of its input.
EVERYWHERE = {
    "fashion": ("images", (2, 1, 28, 28)),
    "layers": ("input", (2, 4, 6)),
    "mlp": ("input", (4, 8)),
    "mnist": ("images", (2, 1, 28, 28)),
    "operations": ("input", (2, 4, 6)),
    "quirks": ("input", (2, 4, 6)),
    "tree": ("input", (2, 3)),
    "zoo": ("input", (1, 4, 4)),
}
# From Burn 0.21 on.
PORTS = {
    "decoder": ("input", (2, 5, 8)),
    "decoder_norm_first": ("input", (2, 5, 8)),
    "encoder": ("input", (2, 5, 8)),
    "encoder_norm_first": ("input", (2, 5, 8)),
    "example_mnist": ("images", (2, 1, 28, 28)),
    "folded": ("input", (3, 2, 5)),
    "projections": ("input", (3, 4)),
    "resnet": ("images", (1, 3, 64, 64)),
    "settings": ("input", (2, 8, 6)),
    "squares": ("input", (3, 16)),
    "squares_without_bias": ("input", (3, 16)),
    "tagger": ("input", (1, 5, 8)),
}
# The judge picks the const arguments of these, so here a program does.
PROGRAMS = {
    "decoder": ("transformers", "Decoder::<B, false>"),
    "decoder_norm_first": ("transformers", "Decoder::<B, true>"),
    "encoder": ("transformers", "Encoder::<B, false>"),
    "encoder_norm_first": ("transformers", "Encoder::<B, true>"),
    "squares": ("squares", "Squares::<B, true>"),
    "squares_without_bias": ("squares", "Squares::<B, false>"),
}


def respelt(text, release):
    """As burn/build.rs does."""
    if minor(release) <= 13:
        return text.replace("[Linear<B>; 2]", "(Linear<B>, Linear<B>)")
    if minor(release) >= 22:
        for old, new in [("<B: Backend, ", "<"), ("<B: Backend>", ""), ("::<B>", ""), ("<B, ", "<"), ("<B>", "")]:
            text = text.replace(old, new)
    return text


def lay_out(folder: Path, release: str, model: str | None = None) -> None:
    """A Cargo project with the judge's models."""
    (folder / "src" / "models").mkdir(parents=True)
    (folder / ".cargo").mkdir()
    (folder / "Cargo.toml").write_text(f'[package]\nname = "judged"\n\n[dependencies]\nburn = "{release}"\n')
    flags = ", ".join(f'"--cfg", "since_0_{number}"' for number in range(14, minor(release) + 1))
    (folder / ".cargo" / "config.toml").write_text(f"[build]\nrustflags = [{flags}]\n")
    for source in judge.model_source("mod").parent.iterdir():
        (folder / "src" / "models" / source.name).write_text(respelt(source.read_text(), release))
    main = "mod models;\n"
    file, type_name = PROGRAMS.get(model, (model, None))
    if model in PORTS:
        main += f'#[path = "models/{file}.rs"]\nmod {file};\n'
    body = f"let model = {file}::{type_name}::new(&Default::default());" if type_name else ""
    main += f"type B = burn::backend::Flex;\nfn main() {{ {body} }}\n"
    (folder / "src" / "main.rs").write_text(respelt(main, release))


def assert_both_agree(folder, file, inputs, wanted):
    for runner in (in_emberscope, in_onnxruntime):
        # An output that has the name of a weight gets a number.
        outputs = runner(folder, file, inputs).items()
        found = {name if name in wanted else name.removesuffix("_1"): values for name, values in outputs}
        assert differing(found, wanted) == []


def inputs_of(model):
    name, shape = (EVERYWHERE | PORTS)[model]
    return {name: fixed(*shape)}


@pytest.mark.parametrize("release", judge.RELEASES)
@pytest.mark.parametrize("model", EVERYWHERE)
def test_a_model_on_each_release(tmp_path, model, release):
    lay_out(tmp_path, release)
    file = tmp_path / f"model.{native_extension(release)}"
    wanted = in_burn(release, ["seeded", model], file)
    assert_both_agree(tmp_path, file, inputs_of(model), wanted)


@pytest.mark.parametrize("release", [release for release in judge.RELEASES if minor(release) >= 21])
@pytest.mark.parametrize("model", PORTS)
def test_a_later_model(tmp_path, model, release):
    lay_out(tmp_path, release, model)
    file = tmp_path / f"model.{native_extension(release)}"
    wanted = in_burn(release, ["port", model, "save"], file)
    assert_both_agree(tmp_path, file, inputs_of(model), wanted)


@pytest.mark.parametrize("release", judge.RELEASES)
@pytest.mark.parametrize("model", ["tree", "zoo"])
def test_every_format_and_precision(tmp_path, model, release):
    lay_out(tmp_path, release)
    for extension in encodings(release):
        # The backend of 0.20 holds no f16, so its stores write none.
        is_full_only = release == "0.20" and extension in ("bpk", "safetensors")
        for precision in ["full"] if is_full_only else ["full", "half"]:
            file = tmp_path / f"model-{precision}.{extension}"
            wanted = in_burn(release, ["seeded", model], file)
            assert_both_agree(tmp_path, file, inputs_of(model), wanted)
            file.unlink()


@pytest.mark.parametrize("release", [release for release in judge.RELEASES if minor(release) >= 14])
def test_a_quantised_model(tmp_path, release):
    lay_out(tmp_path, release)
    (tmp_path / "written").mkdir()
    judge.write(release, tmp_path / "written")
    file = shutil.copy(tmp_path / "written" / f"mlp_q8-full.{native_extension(release)}", tmp_path)
    assert_both_agree(tmp_path, file, inputs_of("mlp"), in_burn(release, ["forward", "mlp"], file))


def test_a_source_that_does_not_fit_is_refused(tmp_path):
    lay_out(tmp_path, "0.21")
    in_burn("0.21", ["seeded", "mlp"], tmp_path / "model.mpk")
    source = tmp_path / "src" / "models" / "mlp.rs"
    source.write_text(source.read_text().replace("new(8, 4)", "new(8, 5)"))
    message = run("run", tmp_path / "model.mpk", "--random", status=2).stderr
    assert "'hidden.weight' is 8 × 5 in the source and 8 × 4 in the checkpoint" in message
    assert "mlp.rs" in message
