"""Saves that are killed at every step, and models of very many files, judged by the peers' own loaders."""

import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from emberscope import convert, run, tensors_of
from onnx import helper, numpy_helper


def killed_saves(folder, *arguments, by=signal.SIGKILL):
    """Yields after each of the command's calls that change a name has been its last, and after a whole run."""
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    pristine = shutil.copytree(folder, folder.with_name("pristine"))
    for call in ["linkat", "renameat2", "?unlink,unlinkat"]:
        for count in range(1, 100):
            shutil.rmtree(folder)
            shutil.copytree(pristine, folder)
            tracing = ["strace", "-o", os.devnull, "-e", f"inject={call}:signal={by.name}:when={count}"]
            done = subprocess.run([*tracing, os.environ["EMBERSCOPE_CLI"], *map(str, arguments)], capture_output=True)
            assert done.returncode in (0, -by), done.stderr
            yield
            if done.returncode == 0:
                break


def bert(seed):
    torch.manual_seed(seed)
    sizes = dict(vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16)
    return transformers.BertModel(transformers.BertConfig(**sizes, max_position_embeddings=8))


def weights(model):
    return torch.cat([tensor.flatten() for tensor in model.state_dict().values()]).tolist()


@pytest.mark.parametrize(("before", "after"), [("5KB", "same"), ("5KB", "3KB"), ("5KB", "single"), ("1GB", "5KB")])
def test_transformers_loads_the_old_model_or_the_new(tmp_path, before, after):
    old, new = bert(0), bert(1)
    folder, source = tmp_path / "model", tmp_path / "new"
    old.save_pretrained(folder, max_shard_size=before)
    new.save_pretrained(source, max_shard_size="5KB")
    name = "model.safetensors.index.json" if after == "same" else "model.safetensors"
    options = ["--shard-size", after] if after.endswith("KB") else []
    seen = []
    for _ in killed_saves(folder, "convert", source, folder / name, "--force", *options):
        loaded = weights(transformers.BertModel.from_pretrained(folder))
        seen.append([weights(old), weights(new)].index(loaded))
        run("diff", folder, [tmp_path / "pristine", source][seen[-1]])
    assert (seen[0], seen[-1]) == (0, 1)
    assert (folder / "model.safetensors").exists() != (folder / "model.safetensors.index.json").exists()
    assert not list(folder.glob(".*"))


def test_ctrl_c_waits_for_the_last_rename(tmp_path):
    old, new = bert(0), bert(1)
    folder, source = tmp_path / "model", tmp_path / "new"
    old.save_pretrained(folder, max_shard_size="5KB")
    new.save_pretrained(source, max_shard_size="5KB")
    names = sorted(os.listdir(folder))
    for _ in killed_saves(
        folder, "convert", source, folder / "model.safetensors.index.json", "--force", by=signal.SIGINT
    ):
        run("diff", folder, source)
        assert sorted(os.listdir(folder)) == names


def test_a_trainers_checkpoint_is_ported_and_its_state_copied(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 2))
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    model(torch.ones(4)).sum().backward()
    optimizer.step()
    (folder := tmp_path / "checkpoint-1").mkdir()
    torch.save(model.state_dict(), folder / "model.pt")
    state = {
        "optimizer.pt": optimizer.state_dict(),
        "scheduler.pt": scheduler.state_dict(),
        "rng_state.pth": {"cpu": torch.get_rng_state()},
    }
    for name, content in state.items():
        torch.save(content, folder / name)
    run("convert", folder, tmp_path / "burn")
    assert sorted(os.listdir(tmp_path / "burn")) == sorted([*state, "model.bpk"])
    assert all((tmp_path / "burn" / name).read_bytes() == (folder / name).read_bytes() for name in state)
    assert torch.equal(tensors_of(tmp_path / "burn" / "model.bpk")["0.weight"], model.state_dict()["0.weight"].T)


def save_sum(path, values, **options):
    """A graph that adds up a vector for each of the values."""
    names = [f"w{index}" for index in range(len(values))]
    tensors = [numpy_helper.from_array(np.full(4, value), name) for value, name in zip(values, names, strict=True)]
    output = helper.make_tensor_value_info("y", helper.np_dtype_to_tensor_dtype(values.dtype), [4])
    graph = helper.make_graph([helper.make_node("Sum", names, ["y"])], "sum", [], [output], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **options)


def sum_of(path):
    total = sum(numpy_helper.to_array(tensor)[0] for tensor in onnx.load(path).graph.initializer)
    assert onnxruntime.InferenceSession(path).run(None, {})[0][0] == total
    return total


def test_onnx_loads_the_old_model_or_the_new(tmp_path):
    target, source = tmp_path / "model" / "m.onnx", tmp_path / "new" / "m.onnx"
    save_sum(target, np.float32([1, 2]), location="m.onnx.data")
    save_sum(source, np.float32([10, 20, 30]), location="m.onnx.data")
    assert {sum_of(target) for _ in killed_saves(target.parent, "convert", source, target, "--force")} == {3, 60}
    assert sorted(os.listdir(target.parent)) == ["m.onnx", "m.onnx.data"]


def test_a_renamed_model_keeps_its_data(tmp_path):
    save_sum(tmp_path / "m.onnx", np.float32([1, 2]), location="m.onnx.data")
    (tmp_path / "m.onnx").rename(tmp_path / "old.onnx")
    convert(tmp_path / "old.onnx", tmp_path / "m.onnx", "--precision", "double")
    assert (sum_of(tmp_path / "old.onnx"), sum_of(tmp_path / "m.onnx")) == (3, 3)


def test_more_files_than_descriptors(tmp_path):
    save_sum(tmp_path / "in" / "m.onnx", np.ones(1100, np.float32), all_tensors_to_one_file=False)
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, usual[1]))
    try:
        convert(tmp_path / "in" / "m.onnx", tmp_path / "m.onnx")
        convert(tmp_path / "m.onnx", tmp_path / "model.safetensors", "--shard-size", "16")
        convert(tmp_path, tmp_path / "model.safetensors.index.json")
        run("check", tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    assert sum_of(tmp_path / "m.onnx") == 1100
    assert len(list(tmp_path.glob("*.safetensors"))) == 1100
