"""A Burn project of 100,000 lines, from launch to its checkpoint's graph, beside rustc's parser."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import safetensors.numpy
from harness import Bench, Command, cli, format_seconds, measure, program

LINES = 100_000
BLOCKS = 24
WIDTH = 32
BUILT_FILES = 20_000

MANIFEST = '[package]\nname = "large"\nversion = "0.1.0"\nedition = "2021"\n\n[dependencies]\nburn = "0.21"\n'

#: A layer with its config. The project has hundreds, and the model uses a few.
PART = """\
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::gelu;

#[derive(Config, Debug)]
pub struct Block@Config {
    pub width: usize,
    #[config(default = 1e-5)]
    pub epsilon: f64,
}

#[derive(Module, Debug)]
pub struct Block@<B: Backend> {
    norm: LayerNorm<B>,
    inner: Linear<B>,
    outer: Linear<B>,
}

impl Block@Config {
    pub fn init<B: Backend>(&self, device: &B::Device) -> Block@<B> {
        Block@ {
            norm: LayerNormConfig::new(self.width).with_epsilon(self.epsilon).init(device),
            inner: LinearConfig::new(self.width, 2 * self.width).init(device),
            outer: LinearConfig::new(2 * self.width, self.width).init(device),
        }
    }
}

impl<B: Backend> Block@<B> {
    pub fn forward(&self, x: Tensor<B, 3>) -> Tensor<B, 3> {
        let hidden = gelu(self.inner.forward(self.norm.forward(x.clone())));
        x + self.outer.forward(hidden)
    }
}
"""

#: What most of a project is: code that has nothing to do with the model.
HELPER = """
/// Sums up the records of one kind.
pub fn summary_@(records: &[(String, f64)], limit: usize) -> Option<(String, f64)> {
    let mut best: Option<(String, f64)> = None;
    for (name, score) in records.iter().filter(|(name, _)| !name.is_empty()).take(limit) {
        let weighted = match name.len() % 3 {
            0 => score * @.5,
            1 => score.abs().sqrt() + limit as f64,
            _ => continue,
        };
        if best.as_ref().map_or(true, |(_, most)| weighted > *most) {
            best = Some((format!("{name}: {weighted:.2}"), weighted));
        }
    }
    best
}
"""


def model_source() -> str:
    blocks = range(BLOCKS)
    return (
        "use burn::prelude::*;\n\n#[derive(Module, Debug)]\npub struct Model<B: Backend> {\n"
        + "".join(f"    block{n}: crate::part{n}::Block{n}<B>,\n" for n in blocks)
        + "}\n\nimpl<B: Backend> Model<B> {\n"
        + "    pub fn new(width: usize, device: &B::Device) -> Self {\n        Self {\n"
        + "".join(f"            block{n}: crate::part{n}::Block{n}Config::new(width).init(device),\n" for n in blocks)
        + "        }\n    }\n\n    pub fn forward(&self, x: Tensor<B, 3>) -> Tensor<B, 3> {\n"
        + "".join(f"        let x = self.block{n}.forward(x);\n" for n in blocks)
        + "        x\n    }\n}\n"
    )


def write_project(folder: Path) -> Path:
    """Returns the checkpoint. `main` calls into every file before it builds the model."""
    (folder / "src").mkdir(parents=True)
    (folder / "Cargo.toml").write_text(MANIFEST)
    (folder / "src/model.rs").write_text(model_source())
    helpers = "".join(HELPER.replace("@", str(n)) for n in range(14))
    parts = range(-(-LINES // (PART + helpers).count("\n")))
    for n in parts:
        (folder / f"src/part{n}.rs").write_text(PART.replace("@", str(n)) + helpers)
    (folder / "src/main.rs").write_text(
        "mod model;\n"
        + "".join(f"mod part{n};\n" for n in parts)
        + "\nfn main() {\n"
        + "".join(f'    println!("{{:?}}", part{n}::summary_0(&[], 3));\n' for n in parts)
        + f"    let model = model::Model::<burn::backend::NdArray>::new({WIDTH}, &Default::default());\n"
        + '    println!("{model}");\n}\n'
    )
    shapes = {
        "norm.gamma": [WIDTH],
        "norm.beta": [WIDTH],
        "inner.weight": [WIDTH, 2 * WIDTH],
        "inner.bias": [2 * WIDTH],
        "outer.weight": [2 * WIDTH, WIDTH],
        "outer.bias": [WIDTH],
    }
    random = np.random.default_rng(0)
    weights = {
        f"block{n}.{name}": random.standard_normal(shape, dtype=np.float32)
        for n in range(BLOCKS)
        for name, shape in shapes.items()
    }
    plain, checkpoint = folder.parent / "weights.safetensors", folder / "model.bpk"
    safetensors.numpy.save_file(weights, plain)
    subprocess.run(
        cli("convert", plain, checkpoint, "--source-layout", "burn").arguments, check=True, capture_output=True
    )
    return checkpoint


def fill_target(folder: Path) -> None:
    """Each file declares a rival of the model, and some are a copy of its package."""
    rival = model_source()
    for n in range(BUILT_FILES):
        crate = folder / f"target/debug/build/crate{n // 100}"
        if n % 100 == 0:
            (crate / "src").mkdir(parents=True)
            (crate / "Cargo.toml").write_text(MANIFEST)
        (crate / "src" / ("lib.rs" if n % 100 == 0 else f"out{n}.rs")).write_text(rival)


def run(bench: Bench) -> None:
    project = bench.folder / "large"
    checkpoint = write_project(project)
    sources = sorted((project / "src").iterdir())
    lines = sum(file.read_text().count("\n") for file in sources)
    draw = cli("graph", checkpoint, "--output", bench.folder / "graph.svg", "--force")
    (clean,) = measure(draw, repeats=7)
    fill_target(project)

    # rustc can stop after parsing one file, so it gets all the modules in one. Checking them would need Burn built.
    parse = Command(
        ["env", "RUSTC_BOOTSTRAP=1", "rustc", "--edition=2021", "-Zparse-crate-root-only", bench.folder / "all.rs"]
    )
    (bench.folder / "all.rs").write_text("".join(f"mod {file.stem} {{\n{file.read_text()}}}\n" for file in sources))
    window = Command([program("bench_graph_window"), "draw", checkpoint])
    by_folder = cli("graph", project, "--output", bench.folder / "graph.svg", "--force")
    in_window, drawn, found, read = measure(window, draw, by_folder, Command(["cat", *sources]), repeats=7)

    case = f"{lines:,} lines in {len(sources)} files"
    for name, ours in (
        ("launch to the drawn graph", in_window),
        ("`graph` to SVG", drawn),
        ("`graph` of its folder", found),
    ):
        bench.figure(f"{case}: {name}", format_seconds(ours.seconds), "under 1 s", ours.seconds < 1)
    bench.ratio("`graph` to SVG", drawn, "`cat` of the files", read)
    if shutil.which("rustc"):
        bench.ratio("`graph` to SVG", drawn, "rustc, parsing alone", *measure(parse, repeats=7))
    bench.ratio(f"The same, with {BUILT_FILES:,} files in `target/`", drawn, "without them", clean, at_most=1.5)
    bench.heap(case, drawn)
