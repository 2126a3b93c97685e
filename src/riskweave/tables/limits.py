"""The bounds on a value, and the words for breaking them, shared by files and requests."""

import re

MAX_NUMBER = 1e12
MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 100_000
MAX_EXTRA_FIELDS = 100
MAX_EXACT_FLOAT = 2**53  # from here on, two ids can be one float
END_OF_TIME_US = 7_258_118_400_000_000  # 2200-01-01
MAX_AHEAD_US = 300_000_000

# An epoch number is in the coarsest unit that keeps it under these: seconds, then ms, us and ns.
EPOCH_SECONDS_BELOW = 10**11
EPOCH_MS_BELOW = 10**14
EPOCH_US_BELOW = 10**17

OUTSIDE_FOLDER = re.compile(r"^[/\\~]|^[A-Za-z][A-Za-z0-9+.-]*:|(^|[/\\])\.\.([/\\]|$)")
UNUSABLE_NAME = re.compile(r"(?s)\0|^\*$|^\^.*\$$")  # Polars takes `*` and `^...$` as patterns

BAD_ID = "is not an id. Use text or a whole number, and text for one with over 15 digits."
LONG_ID = f"is longer than {MAX_ID_LENGTH} characters. Use a shorter id, such as a hash."
LONG_TEXT = f"is longer than {MAX_TEXT_LENGTH:,} characters. Shorten it."
HAS_NUL = "holds a NUL character. Remove it."
BAD_NUMBER = "is not a number. Write it like 1234.56."
LARGE_NUMBER = "is out of range. Numbers must be finite, and between -1e12 and 1e12."
BAD_TIME = "is not a time. Write it like 2026-03-04T10:30:00Z, or as epoch seconds."
FAR_TIME = "is not between 1970 and 2200. Check the year, or the unit of an epoch number."
UNCLEAR_LOCAL_TIME = "is skipped or repeated when the clocks change in {zone}. Write it with its UTC offset."
AHEAD = "is more than five minutes ahead. Check the sender's clock and time zone."
BAD_CHOICE = "is not one of {choices}."
BAD_LABEL = "is not 0 or 1 (true, false, yes and no do too)."
HALF_LABEL = "is only for level stream. Use 0 or 1."
LATE_START = "is after the row's {end}. Check both, and their time zones."
BAD_MEDIA = "is outside the data set. Give a path relative to its folder, without `..`."

LABEL_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
SPAN_ENDS = {"sessions": "time", "labels": "end"}  # the column that `start` may not pass
