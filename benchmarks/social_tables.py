"""The social paper's tables, on the given data sets and the simulator, for final scores of the last 20% of posts.

    python benchmarks/social_tables.py DATA/telegram-pumps DATA/weibo-rumours

Every model learns on the training period of `run`. The validation period stops it, and chooses its settings and its
threshold. None is refitted on later posts, as the served linear model is: social_quality.py measures that.
Brackets are 95% bootstrap intervals over the test posts; those of a change or a fall are paired.
"""

import argparse
import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

from harness.homes import scratch
from harness.printing import print_machine, print_table
from social.contest import Contest
from social.corpus import Corpus
from social.tables import TABLES

from riskweave.families.config import validated
from riskweave.families.social.config import PRESETS, SocialConfig
from riskweave.families.social.pretrained import embedder_in
from riskweave.families.social.simulate import simulate
from riskweave.tables.dataset import Dataset
from riskweave.tables.reading import read_dataset

_SIMULATOR = "simulator"


@contextmanager
def timed(title: str) -> Iterator[None]:
    """Also keeps the pipeline's progress lines out of the Markdown."""
    began = time.process_time()
    with redirect_stdout(io.StringIO()):
        yield
    print(f"{title}: {time.process_time() - began:.1f} CPU seconds in all", file=sys.stderr)


def print_tables(name: str, contest: Contest, tables: list[str]) -> None:
    train, test = contest.corpus.train, contest.corpus.test
    print(f"## {name}\n\n{len(train):,} training posts; {len(test):,} test posts, {test.labels.sum():,.0f} risky.\n")
    for table in tables:
        with timed(f"{name}, {table}"):
            header, *rows = TABLES[table](contest)
        print(f"### {table.capitalize()}\n")
        print_table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="*", help="folders with labelled posts")
    parser.add_argument("--only", nargs="+", default=[], help=f"folders' names, {_SIMULATOR}, {', '.join(TABLES)}")
    parser.add_argument("--seeds", type=int, default=1, help="how many trainings each figure is the mean of")
    parser.add_argument("--preset", choices=PRESETS, default="small")
    parser.add_argument("--scale", type=float, default=1.0, help="of the simulator")
    options = parser.parse_args()
    sources: dict[str, Callable[[], Dataset]] = {path.name: partial(read_dataset, path) for path in options.data}
    sources[_SIMULATOR] = partial(simulate, 0, options.scale)
    if unknown := sorted(set(options.only) - {*sources, *TABLES}):
        parser.error(f"--only {' '.join(unknown)}: choose from {', '.join([*sources, *TABLES])}")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    names, tables = ([name for name in every if name in options.only] or list(every) for every in (sources, TABLES))
    config = validated(SocialConfig, PRESETS[options.preset])
    print_machine()
    print(f"Preset `{options.preset}`, {options.seeds} seed(s), the simulator at scale {options.scale}.\n")
    with scratch() as folder:
        with timed("The text encoder"):
            embedder = embedder_in(folder, config.text)
        for name in names:
            if wanted := [table for table in tables if table != "platforms" or name == _SIMULATOR]:
                with timed(f"{name}, features"):
                    corpus = Corpus(sources[name](), config, embedder, folder)
                print_tables(name, Contest(corpus, options.seeds), wanted)


if __name__ == "__main__":
    main()
