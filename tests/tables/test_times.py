from datetime import UTC, date, datetime

import polars as pl
import pytest

MOMENT = datetime(2026, 3, 14, 15, 30, tzinfo=UTC)


def streams(*times):
    return {"streams.csv": "id,time\n" + "".join(f'{n},"{time}"\n' for n, time in enumerate(times))}


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14T15:30:00Z", "2026-03-14 15:30:00", "2026-03-14t15:30z", "2026-03-14 15:30:00.0000001"),
        *("2026-03-14T21:00:00+05:30", "2026-03-14 10:30:00 -0500", "2026-03-14 16:30:00+01"),
        *("2026-03-14 15:30:00 UTC", "20260314T153000Z", "20260314153000", "202603141530", "2026/3/14 15:30"),
        *("14/03/2026 15:30", "3/14/26 3:30 PM", "14.03.2026, 15:30:00", "14-Mar-26 15:30"),
        *("March 14th, 2026 at 3:30 p.m.", "Sat, 14 Mar 2026 15:30:00 GMT", "2026年3月14日 15:30"),
        *("1773502200", "1773502200.0", "1773502200000", "1773502200000000", "1773502200000000999"),
    ],
)
def test_spellings_of_one_instant_agree(read, text):
    assert read(streams(text))["streams"]["time"].to_list() == [MOMENT]


def test_midnight_and_noon_are_told_apart(read):
    times = read(streams("3/14/2026 12:05 AM", "3/14/2026 12:05 PM"))["streams"]["time"]
    assert times.dt.hour().to_list() == [0, 12]


def test_one_date_settles_the_order_of_its_file(read):
    assert read(streams("03/04/2026", "13/04/2026"))["streams"]["time"].dt.month().to_list() == [4, 4]
    assert read(streams("03/04/2026", "04/13/2026"))["streams"]["time"].dt.month().to_list() == [3, 4]


def test_an_unsettled_order_asks_for_the_option(read, refusal):
    assert refusal(streams("03/04/2026")) == (
        'streams.csv, line 2: time "03/04/2026" could be March or April. Set `date_order: dmy` or `mdy`.'
    )
    assert read(streams("03/04/2026"), date_order="mdy")["streams"]["time"].dt.month().to_list() == [3]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["13/04/2026", "04/14/2026"], 'line 3: time "04/14/2026" does not have the day first'),
        (["26-03-14"], "could have the year first or last"),
        (["2026-02-30T00:00:00Z"], "is not a time"),
        (["2026-03-14 15:30 EST"], "is not a time"),
        (["15:30"], "is not a time"),
        (["46095.64"], "spreadsheet's day number"),
        (["-5"], "between 1970 and 2200"),
        (["9" * 30], "between 1970 and 2200"),
        (["2200-01-01"], "between 1970 and 2200"),
    ],
)
def test_an_unclear_time_is_refused(refusal, times, message):
    assert message in refusal(streams(*times))


def test_a_time_with_no_zone_is_in_the_configured_one(read):
    files = streams("2026-03-14 16:30:00", "14 March 2026 16:30", "2026-03-14T15:30:00Z", "1773502200")
    assert read(files, timezone="Europe/Berlin")["streams"]["time"].to_list() == [MOMENT] * 4
    for time, hour in ((datetime(2026, 3, 14, 16, 30), 15), (date(2026, 3, 14), 23)):
        files = {"streams.parquet": pl.DataFrame({"id": [1], "time": [time]})}
        assert read(files, timezone="Europe/Berlin")["streams"]["time"][0].hour == hour


@pytest.mark.parametrize("text", ["2026-10-25 02:30:00", "29.03.2026 02:30"])
def test_a_time_at_a_clock_change_is_refused(refusal, text):
    assert "clocks change in Europe/Berlin" in refusal(streams(text), timezone="Europe/Berlin")
