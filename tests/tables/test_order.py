import random

import polars as pl

from riskweave.tables.order import id_key, id_key_expr


def test_integers_sort_by_value_and_before_other_ids():
    ordered = ["0", "7", "10", "9" * 30, "-1", "007", "1.5", "A", "a10", "a9", "é", "٣", "\uffff", "😀"]
    assert sorted(set(ordered), key=id_key) == ordered
    assert pl.DataFrame({"id": ordered[::-1]}).sort(id_key_expr("id"))["id"].to_list() == ordered


def test_python_and_polars_give_the_same_keys():
    rng = random.Random(0)
    ids = ["".join(rng.choices("000123456789a-²٣\n", k=rng.randint(1, 5))) for _ in range(5000)] + ["1" * 256]
    assert pl.DataFrame({"id": ids}).select(id_key_expr("id")).to_series().to_list() == list(map(id_key, ids))
