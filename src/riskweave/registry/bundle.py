"""A model version: one folder with everything that scoring needs, and nothing pickled."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors.numpy import load_file, save_file

from riskweave.errors import RiskweaveError
from riskweave.families import family_named
from riskweave.families.base import Family
from riskweave.families.config import RunConfig
from riskweave.features.sheet import Layout
from riskweave.registry.calibration import Calibration

BUNDLE_FORMAT = 1
MANIFEST = "manifest.json"
REPORT = "report.html"
EVALUATION = "evaluation.json"

# Arrays, each in a safetensors file of this name.
TREES = "trees"
LINEAR = "linear"
TYPICAL = "typical"  # a genuine event's inputs and quoted figures, which reasons compare with
FITTED = "fitted"  # hashes of the rows that trained or calibrated it, which the gate leaves out
REFERENCE = "reference"  # inputs and scores of held-out rows, to measure drift against


class Scale(BaseModel):
    """From one view's members to a decision."""

    model_config = ConfigDict(frozen=True)

    calibration: Calibration = Calibration.identity()
    blend: dict[str, float] | None = None  # where it differs from the manifest's
    review: float = 1.0
    block: float | None = None


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = BUNDLE_FORMAT
    family: str
    preset: str
    config: dict[str, Any]
    data_fingerprint: str
    simulated: bool
    input_schema: dict[str, Any]
    layout: Layout
    trained_levels: list[str]
    blend: dict[str, float]
    scales: dict[str, Scale]
    files: dict[str, str] = {}  # the SHA-256 of each other file


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        try:
            fields = orjson.loads((folder / MANIFEST).read_bytes())
            if fields["format"] > BUNDLE_FORMAT:
                raise RiskweaveError(
                    f"{folder}: bundle format {fields['format']} is newer than this release's {BUNDLE_FORMAT}. Upgrade."
                )
            manifest = Manifest.model_validate(fields)
            if changed := [name for name, digest in manifest.files.items() if _digest(folder / name) != digest]:
                raise ValueError(f"{', '.join(changed)} has changed since it was written")
        except (OSError, ValueError, KeyError, TypeError, ValidationError) as error:
            raise RiskweaveError(f"{folder}: the bundle is damaged: {error}") from None
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Bundle":
        """Write the manifest, for the files that are now in the folder."""
        files = {path.name: _digest(path) for path in sorted(folder.iterdir()) if path.name != MANIFEST}
        manifest = manifest.model_copy(update={"files": files})
        (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        return cls(folder, manifest)

    @property
    def family(self) -> Family:
        return family_named(self.manifest.family)

    @cached_property
    def config(self) -> RunConfig:
        return self.family.config_type.model_validate(self.manifest.config)

    @cached_property
    def schema(self) -> BaseModel:
        return self.family.schema_type.model_validate(self.manifest.input_schema)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return load_arrays(self.folder, name)


def save_arrays(folder: Path, name: str, arrays: dict[str, np.ndarray]) -> None:
    save_file({key: np.ascontiguousarray(array) for key, array in arrays.items()}, folder / f"{name}.safetensors")


def load_arrays(folder: Path, name: str) -> dict[str, np.ndarray]:
    return load_file(folder / f"{name}.safetensors")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
