import pytest


def payments(*amounts, separator=","):
    rows = [("id", "time", "account", "amount"), *((n, n, "a", f'"{x}"') for n, x in enumerate(amounts))]
    return {"transactions.csv": "".join(separator.join(map(str, row)) + "\n" for row in rows)}


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        (["1,234.50", "1,234", "1.234"], [1234.5, 1234, 1.234]),
        (["1.234,50", "1,234", "1.234"], [1234.5, 1.234, 1234]),
        (["1\u202f234,5", "1 000 000"], [1234.5, 1e6]),
        (["1'234.5", "12,34,567.5", "1e3", ".5"], [1234.5, 1234567.5, 1000, 0.5]),
        (["$1,234.50", "-$5", "$-5", "($ 12.00)"], [1234.5, -5, -5, -12]),
        (["12,50 €", "\u22123 €", "7,5-"], [12.5, -3, -7.5]),
        (["USD 5", "6.5 USD"], [5, 6.5]),
        (["1.234"], [1.234]),
    ],
)
def test_written_numbers_are_read(read, amounts, expected):
    assert read(payments(*amounts))["transactions"]["amount"].to_list() == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (payments("1,234", "5"), "could have a decimal mark or a thousands separator"),
        (payments("1.234", "5", separator=";"), "could have a decimal mark or a thousands separator"),
        (payments("1.5", "2.5", "3,5"), 'line 4: amount "3,5" does not have "." as its decimal mark'),
        (payments("$5", "€5"), "is in another currency"),
        (payments("1,23,4"), "is not a number"),
        (payments("TRX001"), "is not a number"),
        (payments("5%"), "is not a number"),
    ],
)
def test_an_unclear_number_is_refused(refusal, files, message):
    assert message in refusal(files)


def test_the_option_settles_the_decimal_mark(read):
    assert read(payments("1,234"), decimal=",")["transactions"]["amount"][0] == 1.234
    assert read(payments("1,234"), decimal=".")["transactions"]["amount"][0] == 1234
    assert read(payments("1.234", separator=";"), decimal=",")["transactions"]["amount"][0] == 1234


def test_a_saved_decimal_comma_does_not_misread_a_plain_file(read):
    assert read(payments("1.234", "57.16"), decimal=",")["transactions"]["amount"].to_list() == [1.234, 57.16]


def test_an_optional_number_may_be_marked_missing(read):
    dataset = read({"touches.csv": "session,time,action,x,y,size\ns,1,up,NA,NaN,\\N\n"})
    assert dataset["touches"].select("x", "y", "size").row(0) == (None, None, None)
