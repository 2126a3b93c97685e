"""A bundle's graphs in ONNX Runtime."""

from collections.abc import Mapping

import numpy as np
import onnxruntime

from riskweave.registry.bundle import Bundle

# A small pass stays in the processor's cache. Passes are padded to a multiple of _LANES rows, because
# kernels round a lone or left-over row differently, and a row's score must not depend on its batch.
_ROWS_PER_PASS = 128
_LANES = 4


class OnnxRuntime:
    def __init__(self, bundle: Bundle) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.folder = bundle.folder
        self._files = bundle.manifest.files
        self._sessions = {
            name.removesuffix(".onnx"): onnxruntime.InferenceSession(
                bundle.folder / name, options, ["CPUExecutionProvider"]
            )
            for name in self._files
            if name.endswith(".onnx")
        }

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        session, count = self._sessions[graph], len(next(iter(inputs.values())))
        passes = []
        for start in range(0, count, _ROWS_PER_PASS):
            size = min(_ROWS_PER_PASS, count - start)
            rows = np.arange(start, start + size + -size % _LANES).clip(max=count - 1)
            passes.append(session.run(None, {name: array[rows] for name, array in inputs.items()}))
        return [np.concatenate(output)[:count] for output in zip(*passes, strict=True)]

    def digest(self, graph: str) -> str:
        return self._files[f"{graph}.onnx"]
