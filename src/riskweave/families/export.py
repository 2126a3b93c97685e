"""Networks out of PyTorch: an ONNX graph to serve, and safetensors weights to train on from."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_model
from torch import nn


def export(
    module: nn.Module, example: Mapping[str, np.ndarray], outputs: Sequence[str], path: Path, *, weights: bool = True
) -> None:
    """Write `path`.onnx, for any number of rows, and with `weights`, `path`.safetensors."""
    module = module.cpu().eval()
    rows = torch.export.Dim("rows", min=2)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module,
            tuple(torch.from_numpy(np.repeat(array[:1], 3, axis=0)) for array in example.values()),
            input_names=list(example),
            output_names=list(outputs),
            dynamic_shapes=[{0: rows}] * len(example),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the machine that trained
    program.save(path.with_suffix(".onnx"), external_data=False)
    if weights:
        save_model(module, str(path.with_suffix(".safetensors")))


@torch.no_grad()
def infer(module: nn.Module, *arrays: np.ndarray, batch_size: int = 2048) -> list[np.ndarray]:
    """A module's outputs for many rows, on whichever device it is."""
    device = next(module.eval().parameters()).device
    pieces = []
    for start in range(0, max(len(arrays[0]), 1), batch_size):
        outputs = module(*(torch.from_numpy(array[start : start + batch_size]).to(device) for array in arrays))
        pieces.append([output.float().cpu().numpy() for output in outputs])
    return [np.concatenate(output) for output in zip(*pieces, strict=True)]
