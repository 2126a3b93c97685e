"""Reads and checks a data set: which files make each table, then their rows, then how the tables fit."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path, PurePosixPath

import polars as pl

from riskweave.errors import InvalidInput
from riskweave.tables.cells import convert
from riskweave.tables.dataset import Dataset, table_named
from riskweave.tables.delimited import read_delimited
from riskweave.tables.folders import Folder, format_of, stem_of
from riskweave.tables.links import loose_ends
from riskweave.tables.mapping import expected_headers, find_column, map_columns
from riskweave.tables.options import ReadOptions
from riskweave.tables.problems import Problems, counted, listing, quote
from riskweave.tables.repeats import ROW, drop_repeats
from riskweave.tables.schema import EVENT_TABLES, TABLES, Table
from riskweave.tables.sources import Source, decode, read_jsonl, read_parquet, with_partitions

_DEFAULTS = ReadOptions()


def read_dataset(
    location: str | Path, options: ReadOptions = _DEFAULTS, tables: Iterable[str] | None = None
) -> Dataset:
    """Read the named tables, or all that are there. Raises InvalidInput with the first bad rows."""
    wanted = TABLES if tables is None else {table_named(name).name for name in tables}
    reader = _Reader(Folder.open(location), options)
    if not any(reader.candidates.values()):
        held = listing(reader.folder.entries) or "nothing"
        raise InvalidInput(
            f"{location}: no table found; it holds {held}. Name a file for its table ({', '.join(TABLES)}), "
            "ending in .parquet, .csv or .jsonl, or set `tables: {transactions: {file: NAME}}` in the config."
        )
    frames = {name: reader.read(table) for name, table in TABLES.items() if name in wanted}
    reader.problems.raise_any()
    dataset = Dataset(frames, location=reader.folder.location)
    dataset.notes = list(dict.fromkeys([*reader.notes, *reader.ignored(dataset), *loose_ends(dataset, wanted)]))
    return dataset


class _Reader:
    def __init__(self, folder: Folder, options: ReadOptions) -> None:
        self.folder = folder
        self.options = options
        self.problems = Problems()
        self.notes: list[str] = []
        self.candidates = {name: self._mapped(name) or self._standard(name) for name in TABLES}
        self._kept: dict[str, Source] = {}
        self._host = self._label_host()

    def _mapped(self, name: str) -> list[str]:
        file = self.options.table(name).file
        if file is None:
            return []
        file = str(PurePosixPath(file))
        if self.folder.files(file):
            return [file]
        if file in self.folder.entries:
            raise InvalidInput(f"{file}: not a Parquet, CSV or JSON Lines file. Save it as one of those.")
        return []

    def _standard(self, name: str) -> list[str]:
        return [entry for entry in self.folder.entries if stem_of(entry) == name and self.folder.files(entry)]

    def _label_host(self) -> Table | None:
        """The table whose file the labels are mapped onto. They follow it to its standard name."""
        file = self.options.table("labels").file
        if file is None:
            return None
        own = self.candidates["labels"]
        for name in EVENT_TABLES.values():
            if own == self.candidates[name] and own:
                return TABLES[name]
            if not own and (file == self.options.table(name).file or stem_of(file) == name):
                self.candidates["labels"] = self.candidates[name]
                return TABLES[name]
        return None

    def _files(self, name: str) -> list[str]:
        found = self.candidates[name]
        if len(found) > 1:
            raise InvalidInput(
                f"{self.folder.location}: {listing(found)} could each be the table {name}. "
                f"Keep one, or choose it with `tables: {{{name}: {{file: NAME}}}}` in the config."
            )
        if not found and (file := self.options.table(name).file):
            self.notes.append(f"{name}: there is no {quote(file)}, so the table is absent.")
        return self.folder.files(found[0]) if found else []

    def _source(self, file: str, table: Table) -> Source:
        if file in self._kept:
            return self._kept[file]
        content = self.folder.read(file)
        if format_of(file) == "parquet":
            source = read_parquet(file, content)
        elif format_of(file) == "jsonl":
            source = read_jsonl(file, decode(file, content, self.options.encoding))
        else:
            expected = expected_headers(table, self.options.table(table.name))
            source = read_delimited(file, decode(file, content, self.options.encoding), expected)
        if table is self._host:
            self._kept[file] = source
        self.notes += source.notes
        return with_partitions(source)

    def read(self, table: Table) -> pl.DataFrame:
        options = self.options.table(table.name)
        host = self._host if table.name == "labels" else None
        sources = [self._source(file, host or table) for file in self._files(table.name)]
        if host:
            if their_id := self.options.table(host.name).columns.get("id"):
                options = options.model_copy(update={"columns": {"id": their_id, **options.columns}})
            names = (options.columns.get("label", "label"), "label")
            labelled = [s for s in sources if any(find_column(s, name) is not None for name in names)]
            if not labelled and "label" not in options.constants:
                self.notes.append(f"labels: the file of {host.name} has no column {quote(names[0])}.")
                self._host, self.candidates["labels"] = None, self._standard("labels")
                return self.read(table) if self.candidates["labels"] else pl.DataFrame()
            sources = labelled or sources

        known_problems = self.problems.count
        frames = []
        for source in sources:
            if not len(source.lines):
                self.notes.append(f"{source.name}: has no rows.")
                continue
            mapped = map_columns(source, table, options, host)
            self.notes += mapped.notes
            frames.append(self._convert(source, table, mapped.cells))
        if not frames or self.problems.count > known_problems:
            return pl.DataFrame()
        return self._merge(table, frames)

    def _convert(self, source: Source, table: Table, cells: dict[str, pl.Series]) -> tuple[Source, pl.DataFrame]:
        frame = convert(source, table, cells, self.options, self.problems)
        return Source(source.name, [], source.lines, source.unit), frame

    def _merge(self, table: Table, parts: list[tuple[Source, pl.DataFrame]]) -> pl.DataFrame:
        starts = [0, *accumulate(frame.height for _, frame in parts)]

        def place(row: int) -> str:
            part = bisect_right(starts, row) - 1
            return parts[part][0].place(row - starts[part])

        frame = pl.concat([frame for _, frame in parts], how="diagonal").with_row_index(ROW)
        if table.name == "labels" and (unknown := frame["label"].null_count()):
            self.notes.append(f"labels: {counted(unknown, 'row')} with a blank label, taken as unknown.")
            frame = frame.drop_nulls("label")
        return drop_repeats(table, frame, place, self.problems, self.notes).drop(ROW)

    def ignored(self, dataset: Dataset) -> list[str]:
        """A note on the files that are neither a table nor a stream's media."""
        chosen = [entry for found in self.candidates.values() for entry in found]
        media = set(dataset["streams"]["media"].drop_nulls())
        used = {PurePosixPath(path).parts[:1] for path in (*chosen, *media)}
        unused = [entry for entry in self.folder.entries if (entry,) not in used]
        for entry in dict.fromkeys(chosen):
            unused += [f for f in self.folder.everything_under(entry) if not format_of(f) and f not in media]
        return [f"Ignored, since no table is read from them: {listing(unused)}."] if unused else []
