"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bsslab import io
from bsslab.io import AmbiguousFile, ReadError

X = (np.random.default_rng(0).laplace(size=(3, 40)) * [[10], [2000], [1]]).round(2)
NAMES = ["Lead A", "Lead B", "Lead C"]
HEADER = "time (ms),Lead A,Lead B,Lead C\n"
ROWS = [f"{4 * k},{a},{b},{c}\n" for k, (a, b, c) in enumerate(X.T)]
CLEAN = HEADER + "".join(ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
GROUPED = HEADER.replace(",", ";") + "".join(
    f"{4 * k};{a};{b:,};{c}\n" for k, (a, b, c) in enumerate(X.T)
)
SAME = {
    "clean": CLEAN,
    "byte-order mark, CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR and tabs": CLEAN.replace("\n", "\r").replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands commas": GROUPED,
    "thousands points": GROUPED.translate(str.maketrans(".,", ",.")),
    "titles": "Run 7, day 2,,\nRate,250,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": HEADER + "\n,,,\n".join(ROWS) + ";;;\n  \n",
    "quoted": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "commented header": "# made by a logger\n# " + CLEAN,
    "units row": "time,Lead A,Lead B,Lead C\nms,mV,mV,mV\n" + "".join(ROWS),
    "group row": ",Chest,,Belly\n" + CLEAN,
    "text column": HEADER[:-1] + ",note\n" + "".join(row[:-1] + ",ok\n" for row in ROWS),
    "index column": "," + HEADER + "".join(f"{k},{row}" for k, row in enumerate(ROWS)),
    "time last": "".join(
        f"{rest},{t}\n" for t, rest in (r.split(",", 1) for r in CLEAN.splitlines())
    ),
    "clock": HEADER
    + "".join(f"2024-05-01 10:00:00.{4 * k:03},{r.split(',', 1)[1]}" for k, r in enumerate(ROWS)),
    "full-width brackets": CLEAN.replace(" (ms)", "（ms）"),
    "dates in words": "day," + HEADER + "".join(f"14 Mar 2024,{row}" for row in ROWS),
    "total": CLEAN + "Total,1,2,3\n",
    "wrapped names": CLEAN.replace("Lead A", '"Lead\nA"').replace("time (ms)", '"time \r\n(ms)"'),
    "wrapped notes": HEADER[:-1]
    + ",note\n"
    + "".join(row[:-1] + ',"moved ""B""\n\n1,2,3,4,5"\n' for row in ROWS),
    "ditto marks and inches": 'A 5" disc\n'
    + HEADER[:-1]
    + ",note\n"
    + "".join(row[:-1] + (',"\n' if k % 3 else ",ok\n") for k, row in enumerate(ROWS)),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.fixture
def read(tmp_path):
    def from_text(text, saved_as="utf-8", **options):
        (tmp_path / "table.csv").write_bytes(text.encode(saved_as))
        return io.read(tmp_path / "table.csv", **options)

    return from_text


def lines(matrix, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in matrix)


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_table_does(read, form):
    data = read(SAME[form])
    assert_array_equal(data, X)
    assert (data.channel_names, data.sample_rate) == (NAMES, 250)


def test_line_numbers_count_the_breaks_within_cells(read):
    with pytest.raises(ReadError, match="Line 43 has 2 cells"):
        read(SAME["wrapped names"].replace(ROWS[-1], "1,2\n"))


@pytest.mark.parametrize("matrix", [X, X.T])
@pytest.mark.parametrize("separator", [",", "   ", " \t"])
def test_without_a_header_the_shorter_side_is_the_channels(read, matrix, separator):
    assert_array_equal(read(lines(matrix, separator)), X)


@pytest.mark.parametrize("gap", ["", "NA", "#N/A", "-"])
@pytest.mark.parametrize("style", [{}, {"quoting": 1}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_long_table_with_gaps(read, gap, style, labelled):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.laplace(size=(4000, 3)), columns=NAMES).mask(
        rng.random((4000, 3)) < 0.2
    )
    table = table.dropna(how="all")
    saved = table.assign(site="North, upper") if labelled else table
    text = saved.to_csv(index=False, na_rep=gap, **style)
    assert_array_equal(read(text), table.T)
    rows = text.splitlines()
    rows[3000] = rows[3000].partition(style.get("sep", ","))[2] or "1"
    with pytest.raises(ReadError, match="Line 3001"):
        read("\n".join(rows))


def test_axes_without_names(read):
    timed = np.vstack([np.arange(40) / 100, X])
    for text in (
        lines(timed),
        lines(timed.T),
        lines(np.roll(timed.T, -1, 1)),
        lines(timed.T).replace(".", ","),
    ):
        assert_array_equal(read(text), X)
        assert read(text).sample_rate == 100
    assert_array_equal(read(lines(timed.T), axis_column="none"), timed)
    assert_array_equal(read("0,1,2\n" + lines(X.T, ",")), X)  # as pandas writes it


def test_spectra_with_axes_along_the_top_and_the_side(read):
    shifts = 100 + np.arange(40) ** 1.1
    text = "#T (°C)=\t-60\n" + lines(
        [["", *shifts], *([60 * k, *row] for k, row in enumerate(X))], "\t"
    )
    data = read(text, "latin-1")
    assert_array_equal(data, X)
    assert_allclose(data.axis, shifts)
    assert data.wavelengths.tolist() == [0, 60, 120]
    assert_array_equal(read(text, "latin-1", channel_axis=1), X.T)
    labelled = read(
        lines([["sample", *shifts], *([n, *r] for n, r in zip(NAMES, X, strict=True))], ",")
    )
    assert_array_equal(labelled, X)
    assert labelled.channel_names == NAMES


def test_names_that_only_look_like_axes_are_channels(read):
    assert_array_equal(read("T,sample a,energy\n" + lines(X.T, ",")), X)


def test_wavelengths_as_names_are_not_data(read):
    data = read("400,500,600\n" + lines(X.T, ","))
    assert_array_equal(data, X)
    assert data.wavelengths.tolist() == [400, 500, 600]


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "inf"])
@pytest.mark.parametrize("row", [0, 20])
@pytest.mark.parametrize("column", [0, 2])
def test_missing_cells_are_masked_and_no_row_is_lost(read, cell, row, column):
    cells = X.T.astype(object)
    cells[row, column] = cell
    data = read("a,b,c\n" + lines(cells, ","))
    assert np.argwhere(data.values.mask).tolist() == [[column, row]]
    assert_array_equal(data.values, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "0,about 3,1,1\n" + "".join(ROWS), "Line 2 has 'about 3'"),
        ("a,b\nabout 3,1\n" + lines(X.T[:, :2], ","), "Line 2 has 'about 3'"),
        (CLEAN + "160,1\n", "Line 42 has 2 cells"),
        (CLEAN + "160,1,2\n", "Line 42 has 3 cells"),
        (CLEAN + CLEAN, "Line 42 has 'time"),
        (GERMAN + "160;1.5;2;3\n", "Line 42 has '1.5'"),
        (HEADER + "".join(row[:-1] + " mV\n" for row in ROWS), "Line 2 has '.* mV'"),
        (HEADER, "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_faults_name_their_line(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text)


def test_a_doubtful_decimal_mark_is_asked_about(read):
    text = "a;b\n" + "1,234;5,678\n9,100;2,000\n" * 10
    with pytest.raises(AmbiguousFile, match=r"decimal='\.': it is \d{4}\n.*decimal=',': it is \d"):
        read(text)
    assert read(text, decimal=",").values[0, 0] == 1.234


def test_utf16_needs_its_option(read):
    with pytest.raises(ReadError, match="encoding='utf-16'"):
        read(CLEAN, "utf-16")
    assert_array_equal(read(CLEAN, "utf-16", encoding="utf-16"), X)


def test_sources_are_written_in_the_inputs_dialect_and_text_stays_text(read, tmp_path):
    data = read(GERMAN.replace("time (ms)", "=1+1"))
    (path,) = io.write(tmp_path / "out.csv", X[:2], data)
    assert path.read_text().splitlines()[0] == "'=1+1;source 0;source 1"
    assert "." not in path.read_text()
    assert_array_equal(io.read(path), X[:2])


def test_gaps_and_text_columns_in_a_long_table(tmp_path):
    values = np.random.default_rng(0).normal(size=(700, 3))
    values[[0, 5, 300, 699], 0] = values[5:7, 1] = values[[5, 6, 699], 2] = np.nan
    table = pd.DataFrame(values, columns=list("abc"))
    times = pd.date_range("2020", periods=700, freq="s").astype(str)
    for extra in ({}, {"time": times}):
        for marks in ({}, {"sep": ";", "decimal": ","}, {"sep": "\t"}):
            kept = table.drop(5).assign(**{name: np.delete(v, 5) for name, v in extra.items()})
            kept.to_csv(tmp_path / "long.csv", index=False, **marks)
            data = io.read(tmp_path / "long.csv")
            np.testing.assert_array_equal(np.asarray(data), np.delete(values, 5, 0).T)
            assert not extra or data.axis.tolist() == kept["time"].tolist()
