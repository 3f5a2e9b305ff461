import csv
import io
import random
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import seqkit
from helpers import command
from seqkit.corpus.preparation import prepare
from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe
from seqkit.testing.trial import is_same_text
from seqkit_forecasting.calendars import Calendar, show_times
from seqkit_forecasting.dates import BadCell, parse_dates
from seqkit_forecasting.numbers import parse_numbers

SMALL = {"task": "forecasting", "precision": "float32", "trainer": {"precision": "32-true", "accelerator": "cpu"}}
DAYS = [
    day for day in (datetime(2020, 1, 1) + timedelta(n) for n in range(1001)) if day.weekday() < 5 and day.day != 25
]
PRICES = np.round(
    [1000 + 40 * day.weekday() for day in DAYS] + np.random.default_rng(0).normal(0, 3, len(DAYS)).cumsum(), 2
)


def write(rows, header="Date,Close", name="a.csv"):
    Path(name).write_text("\n".join([header, *rows]) + "\n")
    return name


def clean(prices=PRICES, name="a.csv"):
    return write((f"{day:%Y-%m-%d},{price}" for day, price in zip(DAYS, prices, strict=False)), name=name)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecaster")
    return seqkit.fit(SMALL, {"data.train": clean(name=folder / "a.csv"), "out": folder / "run"})


def forecast(run, *files):
    predictions = run.load().predict_files(*files)
    assert not any(each.error for each in predictions), predictions
    return predictions[0].text


def test_predict_writes_the_next_month_of_weekdays_in_the_original_units(run):
    status, output, _ = command("predict", run.folder, clean())
    header, *rows = csv.reader(io.StringIO(output))
    days = [datetime.fromisoformat(row[0]) for row in rows]
    assert (status, header, len(rows)) == (0, ["date", "Close", "Close_low_80", "Close_high_80"], 22)
    assert days[0] == DAYS[-1] + timedelta(1) and all(day.weekday() < 5 for day in days)
    assert all(
        abs(float(middle) - PRICES[-1]) < 250 and float(low) < float(middle) < float(high)
        for _, middle, low, high in rows
    )
    assert command("predict", run.folder, stdin=Path("a.csv").read_bytes())[1] == output
    assert run.load().predict([{"time": DAYS, "values": PRICES}]) == [output.strip()]


@pytest.mark.parametrize(
    "model", [{"method": "direct"}, {"method": "iterated", "segment": 7}, {"variables": "joint", "cell": "lstm"}]
)
def test_it_learns_a_season_and_its_bands_cover_what_they_claim(model):
    metrics = seqkit.fit("forecast", SMALL | {"model": model, "bands": [50, 90], "horizon": 14}).metrics
    assert metrics["test/mse"] < 0.2 * metrics["test/naive_mse"] and "beats" in metrics["test/verdict"]
    assert abs(metrics["test/coverage_50"] - 0.5) < 0.12 and abs(metrics["test/coverage_90"] - 0.9) < 0.1


def test_on_a_random_walk_it_stays_near_the_naive_forecast_and_says_so():
    walk = 100 + np.random.default_rng(1).normal(size=len(DAYS)).cumsum()
    metrics = seqkit.fit(SMALL, {"data.train": clean(walk), "horizon": 5}).metrics
    train, test = len(walk) - int(0.1 * len(walk)) - int(0.2 * len(walk)), len(walk) - int(0.2 * len(walk))
    errors = [walk[origin : origin + 5] - walk[origin - 1] for origin in range(test, len(walk) - 4)]
    assert metrics["test/naive_mse"] == pytest.approx(np.square(errors).mean() / walk[:train].var())
    assert metrics["test/mse"] < 1.03 * metrics["test/naive_mse"] and "no better" in metrics["test/verdict"]


def test_pitfall_24_values_after_an_origin_change_neither_its_forecast_nor_the_scalers(run):
    def first_test_forecast(prices):
        task = open_recipe(SMALL, {"data.train": clean(prices)})
        corpus, record = prepare(splits := Splits(task)), splits.read_test()[0]
        found = run.load().predict_records([record])[0].details
        return record["time"], task.assets, corpus.train.arrays["past"].values.tolist(), found["high_80"].tolist()

    origin = [f"{day:%Y-%m-%d}" for day in DAYS].index((before := first_test_forecast(PRICES))[0])
    assert first_test_forecast(np.r_[PRICES[:origin], 1e6 * PRICES[origin:]]) == before
    assert first_test_forecast(np.r_[PRICES[: origin - 1], 2 * PRICES[origin - 1 :]]) != before


def test_no_training_target_lies_in_a_held_out_period_of_any_series():
    rows = (
        f"{day:%F},{name},{price}"
        for name, start in (("a", 0), ("b", 200))
        for day, price in list(zip(DAYS, PRICES, strict=True))[start:]
    )
    splits = Splits(open_recipe(SMALL, {"data.train": write(rows, "date,ticker,close")}))
    train, valid, test = (
        [
            time
            for each in splits.read(split)
            for time in each["future"].series.times[each["future"].start : each["future"].stop]
        ]
        for split in ("train", "valid", "test")
    )
    assert max(train) < min(valid) and max(valid) < min(test)


def test_pitfall_25_missing_values_and_hours_are_filled_in_the_past_and_not_scored(capsys):
    hours = [datetime(2020, 1, 1) + timedelta(hours=n) for n in range(900)]
    rows = [
        f"{hour},{'NA' if n % 50 == 49 else np.sin(n / 4)},{n % 24}" for n, hour in enumerate(hours) if n % 70 != 30
    ]
    run = seqkit.fit(SMALL, {"data.train": write(rows, "time,load,hour"), "trainer.max_steps": 10})
    assert "31 of 900 steps lack a value, the first at 2020-01-02 06:00:00" in capsys.readouterr().err
    assert np.isfinite(run.metrics["test/mse"]) and run.metrics["train/skipped_steps"] == 0
    (found,) = run.load().predict_files("a.csv")
    assert "nan" not in found.text and "lack a value" in found.warning
    assert found.details["naive"][0] == pytest.approx(np.sin(898 / 4))


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "semicolons": ("Kurse\n\nDatum;Schluss;Volumen", lambda day, price: f"{day:%d.%m.%Y};{german(price)};1.000"),
    "american": ("Date,Close/Last,Open", lambda day, price: f'{day.month}/{day.day}/{day:%y},"${price:,}",$1'),
    "named months": ('\ufeff"Date","Price"', lambda day, price: f'"{day:%b %d, %Y}","{price:,}"'),
    "compact": ("ts_code,TRADE_DATE,open,close", lambda day, price: f",{day:%Y%m%d},1,{price}\r\n,,,"),
    "zones": (
        "Price,Close\nTicker,ABC\nDate,",
        lambda day, price: f"{day:%F} 00:00:00-0{4 + day.month // 7}:00,{price}",
    ),
    "tabs, no header": ("", lambda day, price: f"{day:%d-%b-%Y}\t{price}"),
    "index": (",date,sales", lambda day, price: f"{day.toordinal()},{day:%Y/%m/%d},{price}"),
    "unix": ("timestamp,close", lambda day, price: f"{(day - datetime(1970, 1, 1)).days * 86_400_000},{price}"),
}


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("header", "spell"), FORMS.values(), ids=FORMS)
def test_a_file_as_vendors_save_it_gives_the_clean_files_forecast(run, header, spell, newest_first):
    rows = list(map(spell, DAYS, PRICES))[:: -1 if newest_first else 1]
    assert forecast(run, write(rows, header, "b.csv")) == forecast(run, clean())


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (
            "date,close",
            ["01/02/2020,1", "02/02/2020,2"],
            r"a.csv:2: '01/02/2020' could be 2020-02-01 or 2020-01-02.*day_first",
        ),
        ("date,close", ["13/02/2020,1", "02/14/2020,2"], "a.csv:3: '02/14/2020' is no date"),
        ("date;close", ["2020-01-01;1.234", "2020-01-02;2.345"], "could be 1.234 or 1234.*decimal="),
        ("date,close", ["2020-01-01,1", "2020-01-02,oops"], "a.csv:3: 'oops' is no number"),
        ("date,close", ["2020-01-01,1", "2020-01-02,inf"], "is no number"),
        (
            "date,close",
            ["2020-01-01,1", "2020-01-01,2", "2020-01-02,2"],
            "different rows for 2020-01-01.*columns.series",
        ),
        ("date,close", ["2020-01-01,1", "2020-01-02,1", "2020-01-03,1", "2990-01-01,2"], "not evenly spaced"),
        ("date,close", ["2020-01-01,", "2020-01-02,"], "fewer than two times"),
        ("date,close", ["2020-01-01,1", "2020-01-02,2"], "too few"),
        ("date,Close,Close", ["2020-01-01,1,2", "2020-01-02,2,3"], "distinct names"),
        ("a,b", ["1,2", "3,4"], "no column of dates"),
        ("date,close", [], "no rows"),
    ],
)
def test_what_is_ambiguous_or_bad_is_refused_with_its_cause(header, rows, message):
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.check(SMALL, {"data.train": write(rows, header)})


def test_a_series_of_another_frequency_is_refused(run):
    (found,) = run.load().predict_files(write(f"{2000 + n}-01-01,{n}" for n in range(20)))
    assert "a row each year, but the model one each day" in found.error


def test_many_series_get_one_table_whose_names_stay_text():
    rows = [
        f"{day:%F},{name},{price * scale},{scale}"
        for day, price in zip(DAYS, PRICES, strict=True)
        for name, scale in (("=1+1", 1), ('"b,c"', 1e6))
    ]
    columns = {"series": "shop", "values": ["sales", "staff"]}
    run = seqkit.fit(
        SMALL, {"data": {"train": write(rows, "day,shop,sales,staff"), "columns": columns}, "trainer.max_steps": 5}
    )
    table = list(csv.DictReader(io.StringIO(command("predict", run.folder, "a.csv")[1])))
    assert [row["series"] for row in table] == ["'=1+1"] * 22 + ["b,c"] * 22
    assert float(table[22]["sales"]) == pytest.approx(1e6 * float(table[0]["sales"])) and table[0]["staff"] == "1"


def test_named_splits_read_the_past_of_the_one_before_and_must_follow_it():
    lines = Path(clean()).read_text().splitlines()[1:]
    data = {"train": write(lines[:500], name="train.csv"), "test": write(lines[500:], name="test.csv")}
    assert Splits(open_recipe(SMALL, {"data": data})).read_test()[0]["time"] == lines[500][:10]
    with pytest.raises(seqkit.UserError, match="must follow each other"):
        seqkit.check(SMALL, {"data": data | {"test": write(lines[499:], name="test.csv")}})


@pytest.mark.parametrize(
    ("cells", "following"),
    [
        ("2019-11-30 2019-12-31 2020-01-31", ["2020-02-29", "2020-03-31"]),
        ("2018-12-28 2019-01-28 2019-02-28", ["2019-03-28", "2019-04-28"]),
        ("2019-09-30 2019-10-31 2019-11-29", ["2019-12-31", "2020-01-31"]),
        ("2020-01 2020-02 2020-03", ["2020-04-01", "2020-05-01"]),
        ("2020Q3 2020-Q4 2021Q1", ["2021-04-01", "2021-07-01"]),
        ("1999 2000 2001", ["2002-01-01", "2003-01-01"]),
        ("2020-01-03 2020-01-10 2020-01-17", ["2020-01-24", "2020-01-31"]),
        ("2020-10-25T02:00+02:00 2020-10-25T02:00+01:00", ["2020-10-25 03:00:00", "2020-10-25 04:00:00"]),
        ("1/13/2020,11:30PM 1/14/2020,12:00AM", ["2020-01-14 00:30:00", "2020-01-14 01:00:00"]),
    ],
)
def test_the_next_times_follow_the_calendar(cells, following):
    times = parse_dates(cells.split(), None)
    assert show_times(Calendar.of(times).after(times[-1], 2)) == following


def test_any_cells_end_in_values_or_a_clear_error():
    rng, parts, read = (
        random.Random(0),
        [*"0 1 12 31 2020 99999999999 - / . , : T Q e $ ( ² ٣ jan pm +01:00".split(), " "],
        0,
    )
    for _ in range(4000):
        cell = "".join(rng.choices(parts, k=rng.randint(0, 6)))
        for parse in (lambda: parse_dates([cell], True), lambda: parse_numbers([[cell]], ".", ",", print)):  # noqa: B023
            try:
                read += len(parse())
            except BadCell as error:
                assert repr(cell) in str(error)
    assert read > 300


@pytest.mark.parametrize("name", ["yahoo_ORCL", "stooq_aapl_us_d", "stooq_wig20_d", "tushare_000001.SZ"])
def test_real_vendor_files_work_unedited(real_data, name):
    run = seqkit.fit("forecast", {"data.train": real_data / "stocks" / f"{name}.csv", "trainer.max_steps": 2})
    (found,) = run.load().predict_files(real_data / "stocks" / f"{name}.csv")
    assert found.header.split(",")[1].lower() in ("close", "zamkniecie") and len(found.details["time"]) == 22


def series_of(header, rows, **overrides):
    return Splits(open_recipe(SMALL, {"data.train": write(rows, header), **overrides})).read_test()[0]["values"].series


def test_how_numbers_are_read_decides_the_cache_and_the_run(capsys):
    overrides = {"data.train": write(f'{day:%F},"1.{at % 900:03}"' for at, day in enumerate(DAYS)), "out": "run"}
    assert seqkit.prepare(SMALL, overrides) != seqkit.prepare(SMALL, overrides | {"decimal": ","})
    assert "'1.000' is read as 1, since commas separate the columns; if it means 1000" in capsys.readouterr().err
    seqkit.fit(SMALL, overrides | {"trainer.max_steps": 1})
    with pytest.raises(seqkit.UserError, match="differs in decimal"):
        seqkit.fit(SMALL, overrides | {"trainer.max_steps": 1, "decimal": ","})


def test_variables_are_matched_by_name_between_files():
    write((f"{day:%F},1,2" for day in DAYS[:300]), "date,a,b", "1.csv")
    write((f"{day:%F},2,1" for day in DAYS[300:]), "date,B,A", "2.csv")
    assert (Splits(open_recipe(SMALL, {"data.train": "*.csv"})).read_test()[0]["values"].series.values == [1, 2]).all()
    write((f"{day:%F},2,1" for day in DAYS[300:]), "date,x,a", "2.csv")
    with pytest.raises(seqkit.UserError, match="2.csv has x, a, but should have a, b"):
        seqkit.check(SMALL, {"data.train": "*.csv"})


def test_copies_of_a_series_are_no_further_evidence_and_a_stub_is_left_out(run):
    def scores(names):
        rows = [f"{day:%F},{name},{price}" for name in names for day, price in zip(DAYS, PRICES, strict=True)]
        return seqkit.test(run.folder, {"data.test": write([*rows, "2020-01-02,stub,1"], "date,ticker,close")})

    assert scores("abcd")["test/mse_bound"] == pytest.approx(scores("a")["test/mse_bound"])


def test_a_constant_and_a_late_series_get_sound_units():
    rows = [f"{day:%F},rate,{0.1 if at < 600 else 0.25}" for at, day in enumerate(DAYS)]
    rows += [f"{day:%F},late,{price}" for day, price in list(zip(DAYS, PRICES, strict=True))[482:]]
    records = Splits(open_recipe(SMALL, {"data.train": write(rows, "date,ticker,close")})).read_test()
    scales = {each["values"].series.name: each["scale"][0] for each in records}
    assert scales["rate"] == 0.1 and 40 < scales["late"] < 80


@pytest.mark.parametrize(
    ("header", "rows", "last"),
    [
        ("Year,Revenue", [f"{1950 + n},${1200 + n}" for n in range(60)], "2009-01-01"),
        ("date,close", [f"{datetime(1968, 1, 1) + timedelta(n):%m/%d/%y},{n}" for n in range(732)], "1970-01-01"),
        ("date,close", [f"{datetime(2021, 1, 1) + timedelta(n):%y-%m-%d},{n}" for n in range(200)], "2021-07-19"),
        ("date,close", [f"{datetime(2021, 1, 1) + timedelta(n):%d-%m-%y},{n}" for n in range(200)], "2021-07-19"),
        (
            "t,close",
            [f"{day:%F} {hour}:30-0{4 + day.month // 7}:00,1" for day in DAYS[:200] for hour in (14, 15)],
            f"{DAYS[199]:%F} 15:30:00",
        ),
    ],
)
def test_the_right_column_century_and_clock_are_read(header, rows, last):
    assert show_times(series_of(header, rows).times[-1:]) == [last]


def test_forecasts_of_several_files_name_them_and_shards_share_one_header(run):
    files = clean(), clean(2 * PRICES, "b.csv")
    whole = command("predict", run.folder, *files)[1]
    assert [row["series"] for row in csv.DictReader(io.StringIO(whole))] == ["a.csv"] * 22 + ["b.csv"] * 22
    assert is_same_text("".join(command("predict", run.folder, *files, f"shard={at}/2")[1] for at in (0, 1)), whole)
