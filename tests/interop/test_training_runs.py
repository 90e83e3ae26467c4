"""Runs of the real Trainer, Lightning and SummaryWriter, and the names of an optimizer's states."""

import json
import math
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
import training_runs
import transformers
from emberscope import run
from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2
from tensorboard.summary import Writer
from torch.utils.tensorboard import SummaryWriter


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def timeline(*folders):
    return json.loads(run("timeline", *folders, "--json").stdout)


def curves(report):
    return {
        f"{metric['split']} {metric['name']}".strip(): {each["epoch"]: each["value"] for each in metric["epochs"]}
        for metric in report["metrics"]
    }


def history(trainer, key):
    return {entry["step"]: entry[key] for entry in trainer.state.log_history if key in entry}


@pytest.mark.parametrize(("metric", "greater"), [("loss", None), ("accuracy", None), ("loss", True)])
def test_the_trainers_best_is_ours(tmp_path, metric, greater):
    trainer = training_runs.trainer_of(
        tmp_path, metric_for_best_model=metric, greater_is_better=greater, load_best_model_at_end=True
    )
    trainer.train()
    validation = history(trainer, "eval_loss")
    afterwards = trainer.evaluate()["eval_loss"]
    trainer.save_state()
    report = timeline(tmp_path)
    assert curves(report)["train loss"] == history(trainer, "loss")
    assert curves(report)["valid loss"] == validation
    assert curves(report)["final loss"] == {12: afterwards}
    assert report["best"]["value"] == trainer.state.best_metric
    assert (tmp_path / report["best"]["file"]).parent == Path(trainer.state.best_model_checkpoint)


def test_a_trainer_is_followed_while_it_deletes_checkpoints(tmp_path):
    norms = {}

    class Looks(transformers.TrainerCallback):
        def on_save(self, args, state, control, model, **_):
            norms[state.global_step] = math.hypot(*(each.double().norm().item() for each in model.parameters()))
            timeline(args.output_dir)

    training_runs.trainer_of(tmp_path / "run", callbacks=[Looks()], save_total_limit=1).train()
    report = timeline(tmp_path / "run")
    assert [each["step"] for each in report["checkpoints"]] == [12]
    ours = {each["step"]: each["norm"] for each in report["deleted"]["checkpoints"] + report["checkpoints"]}
    assert ours == pytest.approx(norms)

    shutil.rmtree(tmp_path / "run")
    training_runs.trainer_of(tmp_path / "run", save_total_limit=1, learning_rate=0.01).train()
    assert timeline(tmp_path / "run")["deleted"]["checkpoints"] == []


@pytest.mark.parametrize(("stop", "partial"), [(3, {"epoch": 1, "share": 0.75}), (10, {"epoch": 3, "share": 0.5})])
def test_events_continue_a_trainers_last_state(tmp_path, stop, partial):
    trainer = training_runs.trainer_of(tmp_path, callbacks=[training_runs.StopAt(stop)], report_to="tensorboard")
    with pytest.raises(InterruptedError):
        trainer.train()
    report = timeline(tmp_path)
    assert curves(report)["train loss"] == pytest.approx(history(trainer, "loss"))
    assert report["partial"] == partial


@pytest.mark.parametrize("logger", ["csv", "tensorboard"])
@pytest.mark.parametrize("mode", ["min", "max"])
def test_lightnings_best_is_ours(tmp_path, logger, mode):
    trainer = training_runs.fit_lightning(
        tmp_path, logger, monitor="val_loss", mode=mode, filename="{val_loss:.2f}", save_top_k=2, save_last=True
    )
    report = timeline(tmp_path)
    assert curves(report)["valid loss"] == trainer.lightning_module.validated
    assert Path(trainer.log_dir, report["best"]["file"]) == Path(trainer.checkpoint_callback.best_model_path)
    assert (report["first_non_finite"], report["partial"], report["warnings"]) == (None, None, [])


def test_lightning_stops_within_an_epoch(tmp_path):
    training_runs.fit_lightning(tmp_path, max_steps=9)
    assert timeline(tmp_path)["partial"] == {"epoch": 2, "share": 0.25}


def test_runs_compare_by_their_arguments(tmp_path):
    training_runs.trainer_of(tmp_path / "a").train()
    training_runs.trainer_of(tmp_path / "b", lr_scheduler_type="cosine", learning_rate=0.01).train()
    differences = {each["key"]: each["values"] for each in timeline(tmp_path)["config_differences"]}
    assert differences.keys() == {"output_dir", "learning_rate", "lr_scheduler_type"}
    assert differences["lr_scheduler_type"] == ["linear", "cosine"]


def test_scalars_are_tensorboards(tmp_path):
    training_runs.write_events(tmp_path)
    writer = Writer(str(tmp_path))
    writer.add_scalar("native", 0.1, 3)
    writer.close()
    kind = summary_pb2.SummaryMetadata(plugin_data={"plugin_name": "scalars"})
    tensors = {
        "half": tensor_pb2.TensorProto(dtype="DT_HALF", half_val=[0xBE00]),
        "integer": tensor_pb2.TensorProto(dtype="DT_INT32", int_val=[-7]),
        "long": tensor_pb2.TensorProto(dtype="DT_INT64", int64_val=[1 << 40]),
        "content": tensor_pb2.TensorProto(dtype="DT_FLOAT", tensor_content=b"\0\0\xc0\x3f"),
    }
    with SummaryWriter(tmp_path, filename_suffix=".c") as raw:
        for step in (0, 1):
            values = [{"tag": tag, "tensor": t, "metadata": None if step else kind} for tag, t in tensors.items()]
            raw.file_writer.add_event(event_pb2.Event(summary={"value": values}), step)
    theirs = training_runs.scalars_by_tensorboard(tmp_path)
    theirs["train Loss"], theirs["valid Loss"] = theirs.pop("Loss/train"), theirs.pop("Loss/val")
    assert theirs.keys() > tensors.keys()
    assert curves(timeline(tmp_path)) == theirs


def test_grouped_scalars_share_a_plot(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalars("loss", {"train": 0.5, "val": 0.25}, 1)
    assert curves(timeline(tmp_path)) == {"train loss": {1: 0.5}, "valid loss": {1: 0.25}}


def named_moments(optimizer_file):
    """By our names, the sums of the second moments that torch loads under the same numbers."""
    states = torch.load(optimizer_file)["state"]
    names = {}
    for tensor in json.loads(run("inspect", optimizer_file, "--json").stdout)["tensors"]:
        name, mark, number = tensor["path"].removeprefix("state.").rpartition(".")[0].partition(" #")
        if mark:
            names[name] = states[int(number)]["exp_avg_sq"].double().sum().item()
    return names


def tiny(model_type, task):
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    sizes |= {
        "vocab_size": 11,
        "intermediate_size": 12,
        "head_dim": 4,
        "pad_token_id": 0,
        "max_position_embeddings": 20,
    }
    sizes |= {"bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.AutoConfig.for_model(model_type)
    sizes |= {"hidden_dim": 12, "d_ff": 12, "d_kv": 4, "embedding_size": 6, "num_decoder_layers": 2}
    sizes |= {"decoder_layers": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 12, "decoder_ffn_dim": 12}
    known = {config.attribute_map.get(key, key): size for key, size in sizes.items() if hasattr(config, key)}
    if model_type == "falcon":
        del known["head_dim"]
    if task == "Seq2SeqLM":
        known["decoder_start_token_id"] = 1
    return getattr(transformers, f"AutoModelFor{task}").from_config(type(config)(**known))


def train_briefly(folder, model, **arguments):
    trainer = training_runs.trainer_of(folder, model, eval_strategy="no", max_steps=2, **arguments)
    trainer.train()
    return trainer, folder / "checkpoint-2/optimizer.pt"


DECODERS = "llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo2 granite smollm3 gpt2 gpt_neox"
ENCODERS = "bert roberta xlm-roberta camembert distilbert modernbert"
KNOWN = [
    (model_type, task)
    for model_types, task in [(DECODERS, "CausalLM"), (ENCODERS, "MaskedLM"), ("t5 mt5 bart", "Seq2SeqLM")]
    for model_type in model_types.split()
]


@pytest.mark.parametrize(("model_type", "task"), KNOWN)
def test_every_state_has_its_name(tmp_path, model_type, task):
    trainer, optimizer = train_briefly(tmp_path, tiny(model_type, task))
    # The file may have a tied or a renamed parameter under another name than the model has, but with its values.
    saved = safetensors.torch.load_file(optimizer.with_name("model.safetensors"))
    ours, theirs = named_moments(optimizer), training_runs.moments_by_name(trainer)
    parameters = dict(trainer.model.named_parameters())
    assert sorted((moment, saved[name].tolist()) for name, moment in ours.items()) == sorted(
        (moment, parameters[name].tolist()) for name, moment in theirs.items()
    )
    assert len(ours.items() - theirs.items()) <= 2


@pytest.mark.parametrize("model_type", ["opt", "phi", "bloom", "falcon", "starcoder2", "stablelm", "cohere"])
def test_no_state_of_another_family_has_a_wrong_name(tmp_path, model_type):
    trainer, optimizer = train_briefly(tmp_path, tiny(model_type, "CausalLM"))
    ours = named_moments(optimizer)
    assert ours
    assert ours.items() < training_runs.moments_by_name(trainer).items()


@pytest.mark.parametrize("model_type", ["bert", "xlm-roberta", "distilbert", "llama"])
def test_a_classifiers_head_finds_its_place(tmp_path, model_type):
    data = [{"input_ids": each["input_ids"], "labels": i % 2} for i, each in enumerate(training_runs.texts(8, 1))]
    trainer, optimizer = train_briefly(tmp_path, tiny(model_type, "SequenceClassification"), data=data)
    assert named_moments(optimizer).items() <= training_runs.moments_by_name(trainer).items()
    assert len(named_moments(optimizer)) >= len(training_runs.moments_by_name(trainer)) - 2


@pytest.mark.parametrize("frozen", ["layers.0", "layers.1", "q_proj", "embed_tokens"])
def test_frozen_parameters_are_passed_over(tmp_path, frozen):
    model = training_runs.tiny_llama()
    for name, parameter in model.named_parameters():
        parameter.requires_grad = frozen not in name
    trainer, optimizer = train_briefly(tmp_path, model, save_strategy="steps", save_steps=1)
    theirs = training_runs.moments_by_name(trainer)
    assert named_moments(optimizer) == theirs
    shutil.rmtree(tmp_path / "checkpoint-1")
    assert named_moments(optimizer).items() <= theirs.items()


def test_a_state_dict_tells_its_own_order(tmp_path):
    trainer, optimizer = train_briefly(tmp_path, tiny("opt", "CausalLM"))
    optimizer.with_name("model.safetensors").unlink()
    torch.save(trainer.model.state_dict(), optimizer.with_name("pytorch_model.bin"))
    assert named_moments(optimizer) == training_runs.moments_by_name(trainer)


def test_an_optimizer_may_state_its_names(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    optimizer = torch.optim.Adam(model.named_parameters())
    model(torch.randn(3, 2)).square().sum().backward()
    optimizer.step()
    torch.save(optimizer.state_dict(), tmp_path / "adam.pt")
    theirs = {name: optimizer.state[p]["exp_avg_sq"].double().sum().item() for name, p in model.named_parameters()}
    assert named_moments(tmp_path / "adam.pt") == theirs
