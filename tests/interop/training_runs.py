"""Tiny trainings by the real Trainer, Lightning and SummaryWriter, with what each says of its own run."""

import lightning
import torch
import transformers
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util import tensor_util
from torch.utils.tensorboard import SummaryWriter

SIZES = {"vocab_size": 11, "hidden_size": 4, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 6}


def tiny_llama():
    torch.manual_seed(0)
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES, tie_word_embeddings=True))


def texts(count, seed):
    rows = torch.randint(3, 11, (count, 5), generator=torch.Generator().manual_seed(seed))
    return [{"input_ids": row, "labels": row} for row in rows]


def accuracy(prediction):
    return {"accuracy": float((prediction.predictions.argmax(-1)[:, :-1] == prediction.label_ids[:, 1:]).mean())}


class StopAt(transformers.TrainerCallback):
    """Ends the process's training as a kill would, with nothing saved."""

    def __init__(self, step):
        self.step = step

    def on_step_begin(self, args, state, control, **_):
        if state.global_step == self.step:
            raise InterruptedError


def trainer_of(folder, model=None, data=None, callbacks=(), **arguments):
    """Three epochs of four steps."""
    defaults = {
        "num_train_epochs": 3,
        "per_device_train_batch_size": 2,
        "learning_rate": 0.05,
        "weight_decay": 0.01,
        "logging_steps": 1,
        "eval_strategy": "epoch",
        "save_strategy": "epoch",
        "report_to": "none",
        "use_cpu": True,
        "disable_tqdm": True,
    }
    return transformers.Trainer(
        model or tiny_llama(),
        transformers.TrainingArguments(str(folder), **defaults | arguments),
        train_dataset=data or texts(8, 1),
        eval_dataset=texts(4, 2),
        compute_metrics=accuracy,
        callbacks=list(callbacks),
    )


def moments_by_name(trainer):
    """The sum of each parameter's second moment, which tells the states apart."""
    states = trainer.optimizer.state
    return {
        name: states[parameter]["exp_avg_sq"].double().sum().item()
        for name, parameter in trainer.model.named_parameters()
        if states.get(parameter)
    }


class Classifier(lightning.LightningModule):
    def __init__(self, rate=0.1, widths=(3, 2), notes=None):
        super().__init__()
        self.save_hyperparameters()
        self.linear = torch.nn.Linear(*widths)
        self.validated = {}

    def training_step(self, batch, _):
        loss = torch.nn.functional.cross_entropy(self.linear(batch[0]), batch[1])
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, _):
        scores = self.linear(batch[0])
        self.log("val_loss", torch.nn.functional.cross_entropy(scores, batch[1]))
        self.log("val/margin, mean", (scores[:, 0] - scores[:, 1]).mean())

    def on_validation_end(self):
        self.validated[self.global_step] = self.trainer.callback_metrics["val_loss"].item()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.rate)


def fit_lightning(folder, logger="csv", rate=0.1, max_steps=-1, **checkpointing):
    """Three epochs of four steps. Gives the trainer."""
    torch.manual_seed(0)
    inputs = torch.randn(8, 3)
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(inputs, (inputs[:, 0] > 0).long()), 2)
    trainer = lightning.Trainer(
        logger={"csv": CSVLogger, "tensorboard": TensorBoardLogger}[logger](folder),
        callbacks=[ModelCheckpoint(**checkpointing)],
        max_epochs=3,
        max_steps=max_steps,
        log_every_n_steps=1,
        num_sanity_val_steps=0,
        accelerator="cpu",
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Classifier(rate, notes={"author": "a: b", "seeds": [1, 2]}), batches, batches)
    return trainer


def write_events(folder):
    """A run that is killed at step 6 and resumed from step 4, with both encodings of a scalar among other summaries."""
    with SummaryWriter(folder, filename_suffix=".a") as writer:
        for step in range(7):
            writer.add_scalar("Loss/train", 1 / (step + 1), step)
            writer.add_scalar("Loss/val", 0.7 + (step - 2) ** 2 / 10, step, new_style=True)
        writer.add_scalar("rate", 1e-300, 1, new_style=True, double_precision=True)
        writer.add_scalar("stale", 1, 6)
        writer.add_text("notes", "words", 1)
        writer.add_histogram("weights", torch.arange(4.0), 1, bins=2)
        writer.add_pr_curve("curve", torch.tensor([0, 1]), torch.tensor([0.2, 0.8]), 1, num_thresholds=2)
    with SummaryWriter(folder, purge_step=4, filename_suffix=".b") as writer:
        for step in range(4, 9):
            writer.add_scalar("Loss/train", 0.5 / step, step)


def scalars_by_tensorboard(folder):
    """{tag: {step: value}}, from TensorBoard's own loader, with a restart's purge applied."""
    scalars, plugins = {}, {}
    for file in sorted(folder.glob("*tfevents*")):
        for event in EventFileLoader(str(file)).Load():
            if event.session_log.status == event.session_log.START:
                scalars = {tag: {s: v for s, v in log.items() if s < event.step} for tag, log in scalars.items()}
            for value in event.summary.value:
                if plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name) == "scalars":
                    scalars.setdefault(value.tag, {})[event.step] = tensor_util.make_ndarray(value.tensor).item()
    return {tag: log for tag, log in scalars.items() if log}
