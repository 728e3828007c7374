import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kerakit.worlds import read_movingai

MAP = "type octile\nheight 2\nwidth 4\nmap\n.G@T\nS..W\n"
SCENARIOS = (
    "version 1\n"
    "0\tmaps/my map.map\t4\t2\t0\t0\t2\t1\t2.41421\n"
    "0\tmaps/my map.map\t4\t2\t1\t1\t1\t0\t1\n"
)
EXPECTED = ["S.##\n..D#", ".D##\n.S.#"]


@pytest.fixture
def read(tmp_path):
    def read_texts(map_text, scenario_text, encoding="utf-8"):
        (tmp_path / "a.map").write_bytes(map_text.encode(encoding))
        (tmp_path / "a.scen").write_bytes(scenario_text.encode(encoding))
        return list(map(str, read_movingai(tmp_path / "a.map", tmp_path / "a.scen")))

    return read_texts


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        str.lower,
        str.rstrip,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n  "),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\t", ";").replace("2.4", "2,4"),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("0\t", "0.0\t"),
        lambda text: text.replace("version 1\n", ""),
        lambda text: "\ufeffMy test map\n" + text,
    ],
)
def test_files_as_people_save_them(read, change):
    assert read(change(MAP), change(SCENARIOS)) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("height 2\n", "", "must start with"),
        ("height 2", "height 3", "Received: 2 rows"),
        ("height 2", "height 99999999", "at most"),
        ("S..W", "S..", "3 cells on line 6"),
        ("S..W", "S.?W", r"'\?' on line 6"),
        ("4\t2\t0\t0", "2\t4\t0\t0", "width 2 and height 4 on line 2"),
        ("0\t0\t2\t1", "0\t0\t2\t0", "x=2, y=0 on line 2"),
        ("0\t0\t2\t1", "0\t0\t9\t1", "x=9, y=1 on line 2"),
        ("0\t0\t2\t1", "0\t0\t0\t0", "two different open cells"),
        ("0\t0\t2\t1", "0\t-1\t2\t1", "nine fields.* line 2"),
        ("\t1\t0\t1\n", "\n", "nine fields.* line 3"),
        ("my map.map\t4\t2\t1", "other.map\t4\t2\t1", "'other.map' on line 3"),
        (SCENARIOS, "version 1", "at least one line"),
    ],
)
def test_a_fault_is_named_with_its_line(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(MAP.replace(old, new), SCENARIOS.replace(old, new))


def test_another_encoding_is_named(read):
    with pytest.raises(ValueError, match="UTF-8"):
        read(MAP, SCENARIOS, "utf-16")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(SCENARIOS)), st.text("019.-\t\n x", max_size=3))
def test_damage_is_an_error_and_never_drops_a_scenario(read, place, junk):
    try:
        worlds = read(MAP, SCENARIOS[:place] + junk + SCENARIOS[place + 1 :])
    except ValueError:
        return
    assert len(worlds) == 2
