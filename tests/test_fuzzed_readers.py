"""Whatever a reader is given, it returns a result or an error of our own."""

import csv
import io
import traceback
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kerakit as kk

PACKAGE = Path(kk.worlds.__file__).parent.parent
MAP = "type octile\nheight 2\nwidth 4\nmap\n.G@T\nS..W\n"
SCENARIOS = (
    "version 1\n0\ta.map\t4\t2\t0\t0\t2\t1\t2.4\n0\ta.map\t4\t2\t1\t1\t1\t0\t1\n"
)
TABLES = [
    "x,y\n1.5,3\n2.5,4\n",
    "1 2\n3 4\n5 6\n",
    "y\n1\n2\n3\n4\n",
    "c,d\nu,a\nv,b\n",
    "id,3,7\na,1,2\nb,4,5\nc,6,9\n",
    "c,2023,2024\nDE,1,2\nNO,3,4\n",
    "sep=;\nFlats\n\nDay;City;Price\n31.01.2024;Oslo;1.250,00\n02.02.2024;Bern;980,5\n",
    '"","a","b"\n"1","x, ""y""\nz",TRUE\n"2",NA,FALSE\n',
    "# made today\n# t v\n08:30 12%\n1:05 -3%\n#9:00 1%\n",
    "c\tm\tn\n-\t(kg)\t(s)\na\t$5\t1\nb\t(2)\t2\nTotal\t3\t3\n\nSource: a survey\n",
    "c,a,y\nu,1,3\nv,2,4\nw,3,5\nMean,2,4\nAll,6,12\n",
    "t,q,d\n2024-01-31 08:30,2024Q1,31 Jan 2024\n2024-02-01 09:00,2024Q2,1/31/24\n",
    "t|n\n2024-01-31T08:30:00.5+01:00|1e3\n24-01-31|007\n",
]
PIECES = [
    *",;|\t \"'#.:-+()%$/\\eETSD019\r\n\0\x0b\x0c\x1a\x1c\x85\xa0\u2028\ufeff\ud800",
    *"\u0663\xb2\uff11\u0130\u0131\u017f\u212a\u0301\xdf\u2212",  # Not quite ASCII.
    *["\r\n", "\n\n", ",,", '""', "# ", "NA", "inf", "1e308", "1e999", "9" * 19],
    *["9" * 400, "All", "Max", "Std"],
    *["Total", "Mean", "Note:", "sep=", "true", "now", "0000", " PM", "Z", "+99:99"],
]
ARGUMENTS = {
    "target": [-1, 0, "y", [0, 1], []],
    "features": [0, []],
    "categorical": [0, -1],
    "sep": [*",; \t#.1\\"],
    "decimal": [*".,"],
    "dayfirst": [True, False],
    "header": [True, False],
    "names": [[], ["a"], ["a", "a"], ["", "b", "c"]],
    "index": [True, False],
    "skiprows": [0, 1, 2, 10**30],
    "skipfooter": [0, 1, 9],
    "comment": ["", "#", "1", " ", ",", "//"],
    "encoding": ["utf-8", "utf-16", "cp1252", "hex", ""],
}


@st.composite
def damaged(draw, *texts):
    """One of the texts after a few slips: things put in, cut out, or copied."""
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 4))):
        start, source = (draw(st.integers(0, len(text))) for _ in range(2))
        copy = text[source : source + draw(st.integers(0, 12))]
        new = draw(st.sampled_from(PIECES) | st.sampled_from(["", copy]))
        text = text[:start] + new + text[start + draw(st.sampled_from([0, 0, 1, 5])) :]
    return text


def files(*texts):
    def encode(text, encoding):
        return text.encode(encoding, "replace")

    encodings = st.sampled_from(["utf-8"] * 4 + ["cp1252", "utf-16"])
    likely = st.builds(encode, damaged(*texts), encodings)
    return st.one_of(likely, likely.map(bytes), likely.map(bytes), st.binary())


@st.composite
def arguments(draw):
    names = draw(st.lists(st.sampled_from(list(ARGUMENTS)), max_size=2))
    return {"target": None} | {n: draw(st.sampled_from(ARGUMENTS[n])) for n in names}


def attempt(reader, *args, **kwargs):
    """Returns the result, or `None` after an error that we raised and worded."""
    with warnings.catch_warnings(action="error"):
        try:
            return reader(*args, **kwargs)
        except (ValueError, TypeError) as error:
            origin = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
            if PACKAGE not in origin.parents or "Received: " not in str(error):
                raise
    return None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzed")


def read_movingai(folder, map_bytes, scenario_bytes):
    (folder / "a.map").write_bytes(map_bytes)
    (folder / "a.scen").write_bytes(scenario_bytes)
    return attempt(kk.worlds.read_movingai, folder / "a.map", folder / "a.scen")


@settings(max_examples=200)
@given(damaged("S.E\n#LD", "  S~\r\n\r\n  \xe9D\r\n") | st.text())
def test_a_damaged_map(text):
    if world := attempt(kk.GridWorld.parse, text):
        assert kk.GridWorld.parse(str(world)) == world
        assert [world.rows[r][c] for r, c in (world.source, world.destination)] == [
            *"SD"
        ]
        attempt(kk.worlds.solve, world)


@st.composite
def grids(draw, symbols):
    """Rows of cells, and two different places among them."""
    height, width = draw(st.integers(1, 5)), draw(st.integers(2, 5))
    row = st.lists(st.sampled_from(symbols), min_size=width, max_size=width)
    place = st.tuples(st.integers(0, height - 1), st.integers(0, width - 1))
    places = st.lists(place, min_size=2, max_size=2, unique=True)
    return draw(st.lists(row, min_size=height, max_size=height)), draw(places)


def draw_map(cells, symbols, end="\n"):
    return end.join(
        "".join(symbols.get((r, c), cell) for c, cell in enumerate(row))
        for r, row in enumerate(cells)
    )


@given(grids(".#EL~\xe9\u6728"), st.sampled_from(["\n", "\r\n", "\r", " \n\n\t"]))
def test_a_map_reads_back(grid, end):
    cells, places = grid
    ends = dict(zip(places, "SD", strict=True))
    world = kk.GridWorld.parse(end + draw_map(cells, ends, end) + end)
    assert [world.source, world.destination] == places
    assert str(world) == draw_map(cells, ends)


@settings(max_examples=200)
@given(
    st.tuples(files(MAP), st.just(SCENARIOS.encode()))
    | st.tuples(st.just(MAP.encode()), files(SCENARIOS))
)
def test_damaged_movingai_files(folder, contents):
    worlds = read_movingai(folder, *contents)
    assert worlds is None or {world.shape for world in worlds} == {(2, 4)}


@given(grids(".GS@OTW"), st.sampled_from("\t ;,"), st.sampled_from(["\n", "\r\n"]))
def test_movingai_files_read_back(folder, grid, sep, end):
    cells, places = grid
    (y, x), (goal_y, goal_x) = places
    height, width = len(cells), len(cells[0])
    rows = draw_map(cells, dict.fromkeys(places, "."), end)
    text = end.join(["type octile", f"height {height}", f"width {width}", "map", rows])
    line = sep.join(map(str, [0, "a.map", width, height, x, y, goal_x, goal_y, 1.5]))
    (world,) = read_movingai(folder, text.encode(), f"version 1{end}{line}".encode())
    plain = [["." if cell in ".GS" else "#" for cell in row] for row in cells]
    assert str(world) == draw_map(plain, dict(zip(places, "SD", strict=True)))


@settings(max_examples=300)
@given(files(*TABLES) | damaged(*TABLES), arguments())
def test_a_damaged_table(contents, options):
    file = (io.BytesIO if isinstance(contents, bytes) else io.StringIO)(contents)
    attempt(kk.read_csv, file, **options)


@settings(max_examples=25)
@given(
    row=st.sampled_from(
        ["Oslo,1.5,2024-01-31,7\n", "3 1.5 08:30 x\n", "1;2,5;TRUE;\n"]
    ),
    header=st.booleans(),
    data=st.data(),
)
def test_damage_far_down_a_file_is_read_as_it_is_row_by_row(folder, row, header, data):
    """A long file is left to pandas, unless it has a byte-order mark inside."""
    sep = next(sep for sep in "; ," if sep in row)
    above = f"{sep.join('abcd')}\n" * header + row * (21_000 // len(row))
    text = above + data.draw(damaged(row * 2)) + row * data.draw(st.integers(0, 1))
    tables = []
    for end in ["", "\n\ufeff"]:
        (folder / "a.csv").write_bytes((text + end).encode(errors="replace"))
        tables.append(attempt(kk.read_csv, folder / "a.csv", None))
    quick, careful = tables
    assert quick is careful is None or quick.equals(careful)


WORDS = st.text("ab \xe9,;|\t\"'\n:", max_size=6).map("x{}x".format)


@given(
    st.lists(st.tuples(WORDS, st.integers(-999, 999), WORDS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_a_table_reads_back_or_is_asked_about(rows, sep, quoting):
    file = io.StringIO()
    csv.writer(file, delimiter=sep, quoting=quoting).writerows([[*"pqr"], *rows])
    for options in [{}, {"sep": sep, "skipfooter": 0}]:
        table = attempt(kk.read_csv, io.StringIO(file.getvalue()), None, **options)
        if options or table is not None:
            assert list(table) == [*"pqr"]
            assert list(table.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        (io.StringIO("a,b\n1,2"), {"skiprows": 10**30}, "no rows"),
        (io.StringIO("a,b\n1,2"), {"names": [["a"], ["b"]]}, "list of strings"),
        (io.StringIO("a,b\n\udce9,2"), {}, "encoding that it was opened with"),
        (io.TextIOWrapper(io.BytesIO(b"a,b\n\xe9,2"), "utf-8"), {}, 'with "rb"'),
        (io.StringIO("c,2023,2024\nx\nNO,3,,,"), {}, "one field for each column"),
        (b"a,b\n1,2", {}, "path of a file.* bytes"),
        ("a,b\n1,\0", {}, "not its contents"),
    ],
)
def test_an_error_that_python_would_word(file, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kk.read_csv(file, **options)


def test_movingai_files_are_given_by_path():
    with pytest.raises(TypeError, match=r"`map_path`.*StringIO"):
        kk.worlds.read_movingai(io.StringIO(MAP), "a.scen")


def test_lines_inside_quotes_do_not_vote_for_another_separator():
    text = "address;n\n" + '"Elm St, 4\nOslo, Norway";1\n' * 2
    x, y = kk.read_csv(io.StringIO(text))
    assert (x["address"][0], y.tolist()) == ("Elm St, 4\nOslo, Norway", [1, 1])


# If the time for these grew as their length squared, they would pass the time limit.
LONG_FILES = {
    "digits": (lambda: "a,b\n" + "1" * 400_000 + "x,1\nu,2", 2),
    "slashes": (lambda: "a,b\n" + "/" * 900_000 + " x,\nu,1\nv,2", 3),
    "accents": (lambda: "a,b\n\xe9" + "\u0301\u0316" * 500_000 + ",1\nu,2", 2),
    "notes": (lambda: "a,b\n" + "1,2\n" * 100 + "a note\n" * 60_000, 100),
}


@pytest.mark.parametrize("name", LONG_FILES)
def test_a_long_run_of_one_thing(name):
    make, rows = LONG_FILES[name]
    assert len(kk.read_csv(io.StringIO(make()), None, sep=",")) == rows


def test_a_map_of_accents():
    with pytest.raises(ValueError, match="one visible character"):
        kk.GridWorld.parse("SD" + "\u0316\u0301" * 500_000)
