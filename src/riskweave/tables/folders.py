"""Finds the files of a data set, on disk or in an object store."""

import gzip
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

import fsspec

from riskweave.errors import InvalidInput, Unavailable

Format = Literal["parquet", "csv", "jsonl"]

_FORMATS: dict[str, Format] = {
    ".parquet": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}


def format_of(name: str) -> Format | None:
    return _FORMATS.get(PurePosixPath(name.lower().removesuffix(".gz")).suffix)


def stem_of(name: str) -> str:
    """The table that a file or folder at the top of a data set is named for."""
    name = name.lower()
    return PurePosixPath(name.removesuffix(".gz")).stem if format_of(name) else name


def is_remote(location: str | Path) -> bool:
    return "://" in str(location)


def open_location(location: str | Path) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a path or URL, and the path within it."""
    if not is_remote(location):
        return fsspec.filesystem("file"), Path(location).expanduser().absolute().as_posix()
    try:
        system, path = fsspec.core.url_to_fs(str(location))
    except ImportError as error:
        mend = "Run `pip install s3fs`." if str(location).startswith("s3") else str(error)
        raise InvalidInput(f"{location}: the package for this kind of storage is missing. {mend}") from None
    except ValueError as error:
        raise InvalidInput(f"{location}: {error}. Give a path or an s3:// address.") from None
    system.invalidate_cache()
    return system, path.rstrip("/")


@dataclass(frozen=True)
class Folder:
    """A data set's folder. `entries` are the names at its top, hidden ones aside."""

    location: str
    system: fsspec.AbstractFileSystem
    root: str
    entries: tuple[str, ...]

    @classmethod
    def open(cls, location: str | Path) -> "Folder":
        """Open a folder. A single file counts as a folder that holds only that file."""
        system, root = open_location(location)
        shown = str(location).rstrip("/") if is_remote(location) else root
        try:
            if system.info(root)["type"] != "directory" and not system.isdir(root):
                parent, _, name = root.rpartition("/")
                return cls(shown.rpartition("/")[0], system, parent, (name,))
            names = [PurePosixPath(path).name for path in system.ls(root, detail=False) if path != root + "/"]
        except (FileNotFoundError, NotADirectoryError):
            raise InvalidInput(f"{location}: there is no such folder.") from None
        except Exception as error:  # each object store's client has its own classes
            raise _unreadable(str(location), str(location), error) from error
        return cls(shown, system, root, tuple(sorted(name for name in names if not _hidden(name))))

    def files(self, name: str) -> list[str]:
        """The table files that a name stands for: itself, or those under it, at any depth."""
        path = f"{self.root}/{name}"
        if not self.system.isdir(path):
            return [name] if format_of(name) and self.system.exists(path) else []
        return [file for file in self.everything_under(name) if format_of(file)]

    def everything_under(self, name: str) -> list[str]:
        path = f"{self.root}/{name}"
        below = (PurePosixPath(file).relative_to(path) for file in self.system.find(path))
        return sorted(str(name / file) for file in below if not any(map(_hidden, file.parts)))

    def read(self, name: str) -> bytes:
        try:
            content: bytes = self.system.cat_file(f"{self.root}/{name}")
        except Exception as error:  # each object store's client has its own classes
            raise _unreadable(self.location, name, error) from error
        try:
            return gzip.decompress(content) if name.lower().endswith(".gz") else content
        except (OSError, EOFError, zlib.error) as error:
            raise InvalidInput(f"{name}: not a whole gzip file ({error}). Export it again.") from None


def _hidden(name: str) -> bool:
    """Marker and lock files, such as Spark's _SUCCESS and Excel's ~$."""
    return name.startswith((".", "_", "~$"))


def _unreadable(location: str, name: str, error: Exception) -> Exception:
    kind = Unavailable if is_remote(location) and not isinstance(error, PermissionError) else InvalidInput
    return kind(f"{name}: cannot be read ({error}). Check the address and your access to it.")
