"""Has real Burn build and run generated crates, all of one release as the modules of one crate."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import numpy_helper
from running import RefusedError

HERE = Path(__file__).resolve().parent
TARGET_DIR = Path(os.environ["EMBERSCOPE_CACHE"]) / "cargo-codegen"
LOCKS = {release: HERE.parent / f"burn/releases/{release}/Cargo.lock" for release in ("0.22", "0.21")}
LOCKS["0.14"] = HERE / "burn-0.14.lock"
BACKENDS = {"0.21": "type B = burn::backend::Flex;", "0.14": "type B = burn::backend::NdArray;"}
DTYPES = {"float": "float32", "int": "int64", "bool": "bool"}

JUDGE = """
use burn::tensor::{Int, Tensor, TensorData};
%s

fn given(index: usize, shape: Vec<usize>) -> TensorData {
    let bytes = std::fs::read(format!("given-{index}")).unwrap();
    TensorData::new(bytes.chunks(8).map(|each| f64::from_le_bytes(each.try_into().unwrap())).collect(), shape)
}

fn report(index: usize, shape: &[usize], data: TensorData) {
    let axes = shape.iter().map(|axis| *axis as f64);
    let numbers = std::iter::once(shape.len() as f64).chain(axes).chain(data.iter::<f64>());
    std::fs::write(format!("got-{index}"), numbers.flat_map(f64::to_le_bytes).collect::<Vec<u8>>()).unwrap();
}
"""


def spelled(code, release):
    """Burn 0.22 has no backend parameter."""
    return code if release in BACKENDS else code.replace("::<B>", "").replace("<B>", "").replace("<B, ", "<")


def cargo(folder, release, *arguments):
    """The lock file only pins what the crate needs of it."""
    shutil.copy(LOCKS[release], folder / "Cargo.lock")
    settings = ["--target-dir", TARGET_DIR, "--config", HERE.parent / "burn/.cargo/config.toml"]
    return subprocess.run(["nice", "cargo", *arguments, *settings], cwd=folder, capture_output=True, text=True)


def unformatted(*roots):
    """What rustfmt would change in these files and their modules."""
    done = subprocess.run(["rustfmt", "--check", "--edition", "2021", *roots], capture_output=True, text=True)
    return done.stdout + done.stderr if done.returncode != 0 else ""


@dataclass
class Generated:
    folder: Path
    report: dict
    inputs: dict

    @property
    def code(self):
        return (self.folder / "src/model.rs").read_text()

    def judge(self):
        """A test that runs the model on `inputs` and writes down what comes out."""
        record = next(self.folder.glob("model.?pk")).name
        arguments = []
        for index, port in enumerate(self.report["inputs"]):
            array = self.inputs[port["name"]]
            array.astype("<f8").tofile(self.folder / f"given-{index}")
            kind, element = ("", "f32") if port["kind"] == "float" else (", Int", "i64")
            data = f"given({index}, vec!{list(array.shape) or [1]}).convert::<{element}>()"
            tensor = f"Tensor::<B, {port['rank']}{kind}>::from_data({data}, &device)"
            arguments.append(tensor + (".bool()" if port["kind"] == "bool" else ""))
        lines = [
            "let device = "
            f"{'Default' if self.report['burn_version'] in BACKENDS else 'burn::tensor::Device'}::default();",
            f'let model = crate::r#{self.folder.name}::Model::<B>::from_file("{record}", &device).unwrap();',
            f"let output = model.forward({', '.join(arguments) or '&device'});",
        ]
        outputs = self.report["outputs"]
        for index, port in enumerate(outputs):
            part = "" if len(outputs) == 1 else f".{index}" if len(outputs) <= 3 else f".{port['identifier']}"
            data = f"output{part}{'.int()' if port['kind'] == 'bool' else ''}.into_data()"
            lines.append(f"report({index}, &output{part}.dims(), {data});")
        body = spelled("\n".join(lines), self.report["burn_version"])
        return "#[test]\nfn r#" + self.folder.name + "() {\n" + body + "\n}\n"


def generate(model, folder, *options, inputs=None, tested_on_them=False):
    """`model` is a path. Without `tested_on_them`, the crate's own test makes up its inputs."""
    command = [os.environ["EMBERSCOPE_CLI"], "codegen", model, folder, "--json", *options]
    for index, (name, array) in enumerate(inputs.items() if tested_on_them else []):
        file = folder.with_suffix(f".{index}.pb")
        file.write_bytes(numpy_helper.from_array(array).SerializeToString())
        command += ["--input", f"{name}={file}"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 2 and "cannot generate" in done.stderr:
        raise RefusedError(done.stderr)
    assert done.returncode == 0, done.stderr
    return Generated(folder, json.loads(done.stdout), inputs)


class Build:
    """The crates must lie in `folder`. It gets the manifest of the first."""

    def __init__(self, folder, release, crates):
        self.crates = {crate.folder.name: crate for crate in crates}
        (folder / "src").mkdir()
        shutil.copy(crates[0].folder / "Cargo.toml", folder)
        modules = [f'#[path = "../{name}/src/lib.rs"]\npub mod r#{name};\n' for name in self.crates]
        (folder / "src/lib.rs").write_text("".join(modules) + "#[cfg(test)]\n#[allow(unused)]\nmod judge;\n")
        (folder / "src/judge.rs").write_text(
            JUDGE % BACKENDS.get(release, "") + "".join(crate.judge() for crate in crates)
        )
        done = cargo(folder, release, "test", "--lib", "--no-run", "--message-format", "json")
        events = [json.loads(line) for line in done.stdout.splitlines()]
        self.complaints = "".join(event["message"]["rendered"] for event in events if "message" in event)
        assert done.returncode == 0, self.complaints or done.stderr
        self._program = folder / "tests"
        shutil.move(next(event["executable"] for event in events if event.get("executable")), self._program)

    def run_test(self, name, test):
        command = [self._program, "--exact", test.format(name), test.format(f"r#{name}")]
        done = subprocess.run(
            command, cwd=self.crates[name].folder, env={"RUST_BACKTRACE": "0"}, capture_output=True, text=True
        )
        assert "1 passed" in done.stdout, done.stdout + done.stderr

    def run_own_test(self, name):
        self.run_test(name, "{}::tests::forward_matches_emberscope")

    def outputs(self, name):
        self.run_test(name, "judge::{}")
        crate = self.crates[name]
        arrays = []
        for index, port in enumerate(crate.report["outputs"]):
            numbers = np.fromfile(crate.folder / f"got-{index}", "<f8")
            end = 1 + int(numbers[0])
            arrays.append(numbers[end:].reshape(numbers[1:end].astype(int)).astype(DTYPES[port["kind"]]))
        return arrays
