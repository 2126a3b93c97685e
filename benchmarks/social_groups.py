"""Group discovery against coordination-network-toolkit: speed, recovery of known groups, and memory at scale.

    pip install coordination-network-toolkit==1.5.2
    python benchmarks/social_groups.py DATA/telegram-pumps

A known group is sought at the first midnight after it acts. Recall is its best Jaccard index with a guess of that
midnight. Precision is the mean Jaccard index of all those guesses, matched one to one with the groups known within 30
days, so spare guesses score 0. F is their harmonic mean. Both sides are tuned for F on the first 80% of the span.

The toolkit builds one network for a whole database. So that one pass serves every boundary, it gets each account's day
as a user, and the days of a window are summed. It has no community step, and gets ours or connected components.
Each choice of its networks gets a row, the best first. Times are from posts in memory to every boundary's groups,
on one core, once compiled. Only the toolkit's URL resolver calls out, and it is not used.
"""

import argparse
import gc
import io
import itertools
import os
import resource
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime
from functools import partial
from multiprocessing import active_children, get_context
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from riskweave.families.social.groups.actions import Actions, actions_of
from riskweave.families.social.groups.communities import communities
from riskweave.families.social.groups.discovery import DAY_US, discover
from riskweave.families.social.groups.settings import Discovery
from riskweave.families.social.groups.tracking import Tracked, track
from riskweave.families.social.simulate import simulate
from riskweave.families.social.text import URL
from riskweave.features.sightings import hashed
from riskweave.tables.dataset import Dataset
from riskweave.tables.rows import Rows

Finder = Callable[[int], list[set[int]]]  # the guesses at the midnight that begins a day
LAGS_S, WINDOWS_DAYS, COHESIONS = (60, 300, 900), (1, 3, 7), (0.25, 0.5, 0.7)
NETWORKS = {  # by whether reposts are passed as plain posts: the toolkit otherwise ignores their text and links
    False: [("co_tweet", "co_retweet", "co_reply", "co_link")],
    True: [("co_similar_tweet", "co_reply", "co_link"), ("co_tweet",), ("co_post",)],
}


class Known(NamedTuple):
    day: int
    members: set[int]
    sought: bool = True


class Toolkit(NamedTuple):
    networks: tuple[str, ...]
    lag_s: int
    reposts_as_text: bool
    window_days: int
    min_weight: int
    cohesion: float | None  # None: connected components


def recovery(find: Finder, known: Sequence[Known], from_day: int = 0) -> tuple[float, float, float]:
    """F, recall and precision."""
    recalls, credit, guessed = [], 0.0, 0
    for day in {group.day for group in known if group.sought and group.day >= from_day}:
        guesses, near = find(day), [group for group in known if abs(group.day - day) <= 30]
        jaccard = np.array([[len(g & k.members) / len(g | k.members) for g in guesses] for k in near])
        recalls += [row.max(initial=0) for row, k in zip(jaccard, near, strict=True) if k.sought and k.day == day]
        credit += jaccard[linear_sum_assignment(jaccard, maximize=True)].sum()
        guessed += len(guesses)
    recall, precision = float(np.mean(recalls)), credit / max(guessed, 1)
    return 2 * recall * precision / max(recall + precision, 1e-9), recall, precision


def days_of(data: Dataset) -> range:
    days = data["posts"]["time"].dt.epoch("d")
    return range(days[0] + 1, days[-1] + 2)


def actions_in(data: Dataset) -> Actions:
    return actions_of(Rows.from_frame(data["posts"]), Rows.from_frame(data["interactions"]))


def our_guesses(actions: Actions, settings: Discovery, day: int) -> list[set[int]]:
    return [set(group.members.tolist()) for group in discover(actions, day * DAY_US, settings)]


def run_ours(data: Dataset, settings: Discovery) -> None:
    actions, state = actions_in(data), Tracked()
    for day in days_of(data):
        _, state = track(state, discover(actions, day * DAY_US, settings), day * DAY_US)


def toolkit_edges(data: Dataset, networks: Sequence[str], lag_s: int, as_text: bool) -> dict[str, np.ndarray]:
    """Each network's rows: day, account, account, weight."""
    from coordination_network_toolkit import compute_networks, preprocess, similarity

    similar = {"similarity_threshold": 0.7, "similarity_function": similarity.MinDocSizeSimilarity(1)}
    build = {
        "co_tweet": compute_networks.compute_co_tweet_network,
        "co_retweet": compute_networks.compute_co_retweet_parallel,
        "co_reply": compute_networks.compute_co_reply_network,
        "co_link": compute_networks.compute_co_link_network,
        "co_post": compute_networks.compute_co_post_network,
        "co_similar_tweet": partial(compute_networks.compute_co_similar_tweet, **similar),
    }
    posts = data["posts"]
    accounts, author = np.unique(hashed(posts["author"].to_numpy()), return_inverse=True)
    messages = posts.select(
        "id",
        user=pl.col("time").dt.epoch("d").cast(pl.Int64) * len(accounts) + pl.Series(author),
        name="author",
        repost=pl.when((pl.col("kind") == "repost") & (not as_text)).then("parent"),
        reply=pl.when(pl.col("kind") == "reply").then("parent"),
        text="text",
        time=pl.col("time").dt.epoch("s"),
    )
    wants_links, edges = "co_link" in networks, {}
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        path = f"{folder}/posts.db"
        preprocess.preprocess_data(path, ((*m, URL.findall(m[5]) if wants_links else []) for m in messages.rows()))
        for name in networks:
            build[name](path, lag_s, n_threads=1)
            with closing(sqlite3.connect(path)) as db:
                rows = np.array(db.execute(f"select * from {name}_network").fetchall(), np.int64).reshape(-1, 3)
            day, ends = rows[:, :2].max(axis=1) // len(accounts), accounts[rows[:, :2] % len(accounts)]
            edges[name] = np.column_stack((day, ends, rows[:, 2]))[ends[:, 0] < ends[:, 1]]
    return edges


def toolkit_finder(edges: dict[str, np.ndarray], setup: Toolkit) -> Finder:
    rows = np.concatenate([edges[name] for name in setup.networks])
    day, first, second, count = rows[np.argsort(rows[:, 0])].T.copy()
    accounts, ends = np.unique([first, second], return_inverse=True)
    pair = np.dot([len(accounts), 1], ends.reshape(2, -1))

    def find(boundary: int) -> list[set[int]]:
        window = slice(*day.searchsorted((boundary - setup.window_days, boundary)))
        pairs, which = np.unique(pair[window], return_inverse=True)
        weight = np.bincount(which, count[window])
        kept = weight >= setup.min_weight * (setup.cohesion or 1)
        one, other = np.divmod(pairs[kept], max(len(accounts), 1))
        if setup.cohesion:
            found = communities(one, other, weight[kept], setup.min_weight, setup.cohesion)
            return [set(accounts[members].tolist()) for members, _ in found]
        _, part = connected_components(coo_array((weight[kept], (one, other)), (len(accounts),) * 2), directed=False)
        return [set(accounts[part == label].tolist()) for label in np.unique(part[one])]

    return find


def run_toolkit(data: Dataset, setup: Toolkit) -> None:
    find = toolkit_finder(toolkit_edges(data, setup.networks, setup.lag_s, setup.reposts_as_text), setup)
    for day in days_of(data):
        find(day)


def toolkit_grid(data: Dataset) -> Iterator[tuple[Toolkit, Finder]]:
    for lag_s, as_text in itertools.product(LAGS_S, NETWORKS):
        edges = toolkit_edges(data, sorted(set().union(*NETWORKS[as_text])), lag_s, as_text)
        for networks, *rest in itertools.product(NETWORKS[as_text], WINDOWS_DAYS, (1, 2, 4, 8), (None, *COHESIONS)):
            setup = Toolkit(networks, lag_s, as_text, *rest)
            yield setup, toolkit_finder(edges, setup)


def our_grid(actions: Actions) -> Iterator[tuple[Discovery, Finder]]:
    for lag_s, days, tie, cohesion, moment in itertools.product((60, 300), (1, 7), (1.2, 2.4, 4.8), COHESIONS, (0, 2)):
        settings = Discovery(half_lag_s=lag_s, window_days=days, min_tie=tie, cohesion=cohesion, moment_weight=moment)
        yield settings, partial(our_guesses, actions, settings)


def known_pumps(data: Dataset) -> list[Known]:
    """A pump's id ends in its hour."""
    known = []
    for name, accounts in data["groups"].group_by("id").agg("account").sort("id").rows():
        hour = datetime.strptime(name[-10:], "%Y%m%d%H").replace(tzinfo=UTC)
        known.append(Known(int(hour.timestamp()) // 86_400 + 1, set(hashed(np.array(accounts, object)).tolist())))
    return known


def known_planted(data: Dataset) -> list[Known]:
    """Campaigns are sought when they become known. Finding a crowd is not an error, and missing one is not either."""
    groups = data["groups"].group_by("id").agg("account").join(data["labels"].filter(level="group"), on="id")
    rows = groups.sort("id").select(pl.col("known_at").dt.epoch("d") + 1, "account", "label").rows()
    return [Known(day, set(hashed(np.array(names, object)).tolist()), label == 1) for day, names, label in rows]


def cpu_seconds(run: Callable[[], None]) -> float:
    """Processor time, with that of worker processes. Other work on the machine moves it less than it does the clock."""

    def spent() -> float:
        gc.collect()  # the toolkit's workers end when its pools are collected
        for worker in active_children():
            worker.join()
        return sum(os.times()[:4])

    before = spent()
    run()
    return spent() - before


def compare(title: str, data: Dataset, known: list[Known]) -> None:
    days, actions = days_of(data), actions_in(data)
    cut = days[len(days) * 4 // 5]
    earlier = [group for group in known if group.day < cut]
    late = sum(group.sought and group.day >= cut for group in known)
    print(f"\n{title}: {data['posts'].height:,} posts, {len(days):,} boundaries, ", end="")
    print(f"{sum(group.sought for group in known)} groups sought, {late} of them in the last 20%\n")
    tuned, our_finder = max(our_grid(actions), key=lambda entry: recovery(entry[1], earlier))
    rows = [
        ("ours, defaults", partial(our_guesses, actions, Discovery()), partial(run_ours, data, Discovery())),
        (f"ours, {tuned.model_dump(exclude_defaults=True)}", our_finder, partial(run_ours, data, tuned)),
    ]
    best: dict[tuple[str, ...], tuple[Toolkit, Finder]] = {}
    for _, setup, find in sorted(((recovery(f, earlier), s, f) for s, f in toolkit_grid(data)), key=lambda e: -e[0][0]):
        best.setdefault(setup.networks, (setup, find))
    rows += [(str(setup), find, partial(run_toolkit, data, setup)) for setup, find in best.values()]
    print("| Method | CPU seconds | F, first 80% | All: F (recall, precision) | Last 20% |\n|---|---|---|---|---|")
    for name, find, run in rows:
        scores = " | ".join("{:.3f} ({:.3f}, {:.3f})".format(*recovery(find, known, day)) for day in (0, cut))
        print(f"| {name} | {cpu_seconds(run):.2f} | {recovery(find, earlier)[0]:.3f} | {scores} |", flush=True)


def at_scale() -> str:
    data = simulate(scale=14.25)
    posts = data["posts"]
    edges = posts.height + posts["parent"].count() + data["interactions"].height
    run_ours(simulate(scale=0.1), Discovery())  # compiles
    took = cpu_seconds(partial(run_ours, data, Discovery()))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    scores = recovery(partial(our_guesses, actions_in(data), Discovery()), known_planted(data))
    return (
        f"\nThe paper's scale: {posts.height:,} posts, {edges:,} edges, {len(days_of(data))} boundaries: {took:.1f} s, "
        f"peak {peak_gb:.2f} GB with the simulator, " + "F {:.3f} ({:.3f}, {:.3f})".format(*scores)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="the telegram-pumps folder")
    pumps, planted = Dataset.load(parser.parse_args().data), simulate()
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        print(fresh.submit(at_scale).result(), flush=True)
    compare("telegram-pumps", pumps, known_pumps(pumps))
    compare("simulator", planted, known_planted(planted))


if __name__ == "__main__":
    main()
