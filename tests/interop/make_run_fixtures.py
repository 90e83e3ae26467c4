"""Writes tests/fixtures/runs: real runs of the Trainer, Lightning and SummaryWriter, and their own figures."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import training_runs

TARGET = Path(__file__).resolve().parents[1] / "fixtures/runs"


def write_runs() -> dict[str, object]:
    trainer = training_runs.trainer_of("trainer", metric_for_best_model="accuracy")
    trainer.train()
    trainer.save_model()
    for pattern in ("*/rng_state.pth", "*/scheduler.pt", "**/generation_config.json", "checkpoint-[48]/optimizer.pt"):
        for file in Path("trainer").glob(pattern):
            file.unlink()

    fitted = training_runs.fit_lightning(".", monitor="val/margin, mean", mode="max", save_top_k=-1)
    training_runs.fit_lightning(".", rate=0.3)

    training_runs.write_events("tensorboard")
    for index, file in enumerate(sorted(Path("tensorboard").iterdir())):
        file.rename(file.with_name(f"events.out.tfevents.{index + 1}.host"))
    return {
        "trainer": {
            "best_step": trainer.state.best_global_step,
            "best_accuracy": trainer.state.best_metric,
            "loss": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
            "second_moments": training_runs.moments_by_name(trainer),
        },
        "lightning": {
            "best_file": Path(fitted.checkpoint_callback.best_model_path).name,
            "val_loss": list(fitted.lightning_module.validated.values()),
        },
        "tensorboard": {
            tag: {"steps": list(log), "values": list(log.values())}
            for tag, log in training_runs.scalars_by_tensorboard(Path("tensorboard")).items()
        },
    }


def main() -> None:
    # Lightning stores absolute paths, so the runs are made in a folder that says nothing.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("expected.json").write_text(json.dumps(write_runs(), indent=1) + "\n")
        for name in ("trainer", "lightning_logs", "tensorboard"):
            shutil.rmtree(TARGET / name, ignore_errors=True)
        shutil.copytree(scratch, TARGET, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
