"""A family's `paper` preset on one GPU, on simulated data: training in bf16, inference and peak memory.

It needs PyTorch and the data libraries only: no Feast, MLflow or Kubeflow.

    python benchmarks/gpu.py payments --set habits.folds=2 --set habit_training.epochs=5 --set training.epochs=10
    python benchmarks/gpu.py social --set text.encoder=null --set training.epochs=2
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from riskweave.families import family_named
from riskweave.families.base import Course, Examples
from riskweave.families.config import read_settings, validated
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.sheet import Inputs
from riskweave.tables.rows import Rows
from riskweave.training.examples import LABEL, label_events, split_by_time
from riskweave.training.loop import Trainer, default_device

COLUMNS = (
    *("Network", "Weights", "Steps", "Training, rows/s", "Peak memory", "Validation loss, first epoch and best"),
    *("Inference, one row", "Inference, rows/s in a batch"),
)


def examples_of(featurizer, labelled, history, within):
    events = {view: frame.filter(within).drop_nulls(LABEL) for view, frame in labelled.events.items()}
    subjects = {view: Rows.from_frame(frame) for view, frame in events.items()}
    inputs = Inputs.joined([featurizer.inputs(view, rows, history) for view, rows in subjects.items()])
    return Examples(subjects, np.concatenate([frame[LABEL].to_numpy() for frame in events.values()]), inputs)


@torch.no_grad()
def seconds_per_pass(model, batch, device):
    """The median forward pass, from tensors on the device to the loss on the host."""
    tensors, times = {name: torch.from_numpy(array).to(device) for name, array in batch.items()}, []
    for _ in range(25):
        began = time.perf_counter()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            model(**tensors).item()
        times.append(time.perf_counter() - began)
    return np.median(times[5:])


def measured(trainer, lesson):
    on_gpu = trainer.device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    began = time.perf_counter()
    model = trainer(lesson)
    seconds, losses = time.perf_counter() - began, [loss for _, loss in trainer.losses[lesson.name]]
    steps = len(losses) * lesson.steps
    cells = [
        lesson.name,
        f"{sum(parameter.numel() for parameter in model.parameters()) / 1e6:.1f} M",
        f"{steps:,}",
        f"{steps * lesson.schedule.batch_size / seconds:,.0f}",
        f"{torch.cuda.max_memory_allocated() / 2**30:.2f} GiB" if on_gpu else "",
        f"{losses[0]:.3f}, {min(losses):.3f}",
    ]
    batch = lesson.validation[0]
    if "label" in batch:  # the habit encoder's batches are not rows
        one = seconds_per_pass(model, {name: array[:1] for name, array in batch.items()}, trainer.device)
        rate = len(batch["label"]) / seconds_per_pass(model, batch, trainer.device)
        cells += [f"{one * 1e3:.1f} ms", f"{rate:,.0f} of {len(batch['label']):,}"]
    return model, cells + [""] * (len(COLUMNS) - len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("family")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    family, device = family_named(arguments.family), default_device()
    config = validated(family.config_type, family.presets[arguments.preset], read_settings(None, arguments.set))
    dataset = family.simulate(0, arguments.scale, None)
    labelled, history = label_events(dataset, family, config), DatasetHistory(dataset)
    periods = split_by_time(labelled, family, config.splits)
    schema = family.survey(dataset.before(periods.of("train")[1]), dataset, config)
    featurizer, labelled = family.featurizer(config, schema, None), periods.unshared(labelled)
    train, validation = (examples_of(featurizer, labelled, history, periods.holds(s)) for s in ("train", "validation"))
    rows = [COLUMNS, ["---"] * len(COLUMNS)]
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        trainer = Trainer(config.seed, Path(scratch), device)

        def fit(lesson):
            model, cells = measured(trainer, lesson)
            rows.append(cells)
            return model

        family.learn(Course(config, schema, history, train, validation, fit, Path(scratch)))
    name = torch.cuda.get_device_name() if device.type == "cuda" else "No GPU"
    print(f"{name}, PyTorch {torch.__version__}, {len(train.labels):,} training examples\n")
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
