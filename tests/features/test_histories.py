"""The store, profiles and a data set are three ways to the same features, whatever arrives when."""

import contextlib
import itertools
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from riskweave.families.payments.config import PaymentsConfig
from riskweave.families.payments.features.featurizer import PaymentsFeaturizer
from riskweave.families.payments.schema import survey
from riskweave.features.building import periods, refresh_profiles
from riskweave.features.dataset_history import DatasetHistory
from riskweave.features.feast_store import FeastProfiles
from riskweave.features.store_history import ProfileCache, StoreHistory
from riskweave.settings import Settings
from riskweave.store.store import Store
from riskweave.tables.dataset import Dataset
from riskweave.tables.requests import to_frame, to_tuples
from riskweave.tables.rows import Rows

START = datetime(2025, 1, 1, tzinfo=UTC)
CONFIGS = {
    "labels-given": PaymentsConfig(tables={"transactions": {"entities": ["card"]}}),
    "unlabelled-normal": PaymentsConfig(unlabelled="normal", label_delay="3d"),
}


def tangled(seed, count=900):
    """A few busy entities over half a year, with bursts, ties in time, and labels that are corrected."""
    random = np.random.default_rng(seed)
    seconds = np.cumsum(random.choice([0, 0, 1, 40, 3_000, 90_000], count))
    times = [START + timedelta(seconds=int(second)) for second in seconds]

    def some(*values):
        return [values[at] for at in random.integers(len(values), size=count)]

    payments = {"id": [str(n) for n in range(count)], "time": times, "amount": random.lognormal(3, 1, count).round(2)}
    payments |= {"account": some("a", "a", "b", "c"), "counterparty": some("m", "m", "n", "a", "b", None)}
    payments |= {"device": some("d", "e", None), "status": some("ok", "Declined"), "card": some("x", "y", None)}
    events = random.integers(count, size=count)
    delays = random.choice([-50, 0, 60, 86_400, 900_000], count)
    labels = pl.DataFrame(
        {
            "level": "transaction",
            "id": events.astype(str),
            "label": (random.random(count) < 0.4).astype(float),
            "known_at": [times[at] + timedelta(seconds=int(delay)) for at, delay in zip(events, delays, strict=True)],
        }
    )
    return Dataset({"transactions": pl.DataFrame(payments), "labels": labels.unique(["id", "known_at"], keep="first")})


def featurizer_for(dataset, config):
    return PaymentsFeaturizer(config, survey(dataset, dataset, config), None)


def from_dataset(featurizer, dataset, ids=None):
    history = DatasetHistory(dataset)
    events = history.events("transactions")
    if ids is not None:
        events = pl.DataFrame({"id": ids}).join(events, on="id", maintain_order="left")
    return featurizer.inputs("transaction", Rows.from_frame(events), history).values


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_profiles_joined_point_in_time_give_the_features_of_the_whole_history(config, tmp_path):
    dataset = tangled(0)
    featurizer = featurizer_for(dataset, config)
    times = dataset["transactions"]["time"].dt.epoch("us")
    pieces = []
    cutoffs = [times[200], times[201] + 1, times[650], times[-1] + 1]
    for start, end, history in periods(dataset, FeastProfiles(tmp_path, "test"), featurizer.entities, cutoffs):
        events = history.events("transactions").filter((times >= start) & (times < end))
        pieces.append(featurizer.inputs("transaction", Rows.from_frame(events), history).values)
    np.testing.assert_array_equal(np.concatenate(pieces), from_dataset(featurizer, dataset))


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("late_share", [0, 0.02])
def test_live_features_are_those_of_all_that_has_arrived(config, late_share, backend, tmp_path):
    """Rows come in random batches, some very late, while profiles are refreshed and folded beneath them."""
    dataset, random = tangled(1), np.random.default_rng(2)
    featurizer = featurizer_for(dataset, config)
    steps = [("transactions", row[1], row) for row in to_tuples("transactions", dataset["transactions"])]
    steps += [("labels", row[3], row) for row in to_tuples("labels", dataset["labels"])]
    lag = (random.random(len(steps)) < late_share) * random.integers(30 * 86_400_000_000, size=len(steps))
    steps = [steps[at] for at in np.argsort([step[1] for step in steps] + lag, kind="stable")]
    arrived = {"transactions": [], "labels": []}
    settings = Settings(home=tmp_path, **backend)
    with contextlib.closing(Store(settings)) as store:
        feast = FeastProfiles(tmp_path, store.identity, settings.redis_url)
        refresh_profiles(store, feast, featurizer.entities)
        cache = ProfileCache(feast.online)
        bounds = np.unique([0, *random.integers(len(steps), size=90), len(steps)])
        for turn, (first, last) in enumerate(itertools.pairwise(bounds)):
            batch = {table: [row for name, _, row in steps[first:last] if name == table] for table in arrived}
            with store.writing("live") as work:
                for table, rows in batch.items():
                    work.events.add(table, rows)
                    arrived[table] += rows
                subjects = Rows.from_tuples("transactions", batch["transactions"])
                live = featurizer.inputs("transaction", subjects, StoreHistory(work, cache)).values
            if len(subjects):
                so_far = Dataset({table: to_frame(table, rows) for table, rows in arrived.items()})
                np.testing.assert_array_equal(live, from_dataset(featurizer, so_far, subjects["id"].tolist()))
            if turn in (20, 60):
                assert refresh_profiles(store, feast, featurizer.entities) > 0
                cache = ProfileCache(feast.online)
