"""The paper's Tables 2, 3, 4, 6 and 7, each as a header and rows."""

from collections.abc import Callable, Mapping
from functools import partial

import polars as pl

from riskweave.families.social.config import LEVELS
from riskweave.features.dataset_history import DatasetHistory
from riskweave.training.examples import LABEL
from social.contest import BASELINES, BLEND, GAT, LINEAR, NETWORK, SUBSETS, SWITCHES, TREES, Contest, name_of
from social.corpus import Corpus
from social.damage import knowing_only, with_edges_dropped, with_noise, without_platform
from social.measures import AP, F1, METRICS, ROC_AUC, cell

Table = list[list[str]]  # the first row is the header

_RATIOS = (0.1, 0.2, 0.3)
_COMPARED = (BLEND, NETWORK, GAT)


def baselines(contest: Contest) -> Table:
    names = (*BASELINES, NETWORK, LINEAR, TREES, BLEND)
    return [["Model", *METRICS], *([name, *map(cell, contest.measured(name))] for name in names)]


def levels(contest: Contest) -> Table:
    return _variants(contest, {name: name for name in SUBSETS})


def ablations(contest: Contest) -> Table:
    pairs = {f"Without the {out} level": name_of([level for level in LEVELS if level != out]) for out in LEVELS}
    return _variants(contest, pairs | {name: name for name in SWITCHES})


def _variants(contest: Contest, models: Mapping[str, str]) -> Table:
    whole = contest.measured(NETWORK)
    table = [["Network", *METRICS, "Change in F1", "Change in AP"], ["Whole", *map(cell, whole), "", ""]]
    for title, name in models.items():
        found = contest.measured(name)
        table.append([title, *map(cell, found), *map(cell, (found - whole)[[F1, AP]])])
    return table


def robustness(contest: Contest) -> Table:
    corpus, most = contest.corpus, _RATIOS[-1]
    tested, later = pl.col("id").is_in(corpus.test_labels["id"].implode()), corpus.periods.of("test")[0]
    damages = {f"Text noise, {ratio:.0%}": partial(with_noise, corpus.dataset, tested, ratio) for ratio in _RATIOS}
    if (corpus.dataset["posts"]["time"] >= later).sum() > len(corpus.test_labels):
        everywhere = partial(with_noise, corpus.dataset, pl.col("time") >= later, most)
        damages[f"Text noise, {most:.0%}, in unlabelled posts too"] = everywhere
    damages |= {f"Edges dropped, {ratio:.0%}": partial(with_edges_dropped, corpus.dataset, ratio) for ratio in _RATIOS}
    clean = {name: contest.measured(name)[F1] for name in _COMPARED}
    table = [
        ["Damage", *(title for name in _COMPARED for title in (f"{name}: F1", "Fall"))],
        ["None", *(text for name in _COMPARED for text in (cell(clean[name]), ""))],
    ]
    for title, damaged in damages.items():
        tests = [corpus.read(DatasetHistory(damaged(seed)), corpus.test_labels) for seed in contest.seeds]
        found = {name: contest.measured(name, tests)[F1] for name in _COMPARED}
        table.append([title, *(cell(f1) for name in _COMPARED for f1 in (found[name], clean[name] - found[name]))])
    return table


def platforms(contest: Contest) -> Table:
    """No label of the held-out platform is known, in training or to the features of its test posts."""
    whole, posts = contest.corpus, contest.corpus.dataset["posts"]
    table = [["Held out", "Test posts", "Of them risky", "Model", "F1", "AP", "ROC-AUC"]]
    for platform in posts["platform"].unique().sort():
        labels = whole.test_labels.join(posts.filter(pl.col("platform") == platform), on="id", how="semi")
        counts = [platform, f"{len(labels):,}", f"{labels[LABEL].sum():,.0f}"]
        if labels[LABEL].n_unique() < 2:
            table.append([*counts, "not evaluated: one class", "", "", ""])
            continue
        rest = without_platform(whole.dataset, platform)
        corpus = Corpus(rest, whole.config, whole.embedder, whole.encoder_folder, whole.periods)
        test = corpus.read(DatasetHistory(knowing_only(whole.dataset, rest)), labels)
        abroad = Contest(corpus, len(contest.seeds))
        for name in _COMPARED:
            found = abroad.measured(name, [test] * len(contest.seeds))[[F1, AP, ROC_AUC]]
            table.append([*counts, name, *map(cell, found)])
    return table


TABLES: dict[str, Callable[[Contest], Table]] = {
    table.__name__: table for table in (baselines, levels, ablations, robustness, platforms)
}
