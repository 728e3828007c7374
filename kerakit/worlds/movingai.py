"""Reads the map and scenario files of the MovingAI pathfinding benchmarks."""

import os
import re
from pathlib import Path, PureWindowsPath

from kerakit.arguments import check_path
from kerakit.worlds.grid_world import (
    DESTINATION,
    SOURCE,
    SPACE,
    WALL,
    Cell,
    GridWorld,
    check_shape,
)

FilePath = str | os.PathLike[str]

# Ground and swamp can be walked on; trees, water and out-of-bounds cells cannot.
_TERRAINS = dict.fromkeys(".GS", SPACE) | dict.fromkeys("@OTW", WALL)
_HEADER_SIZE = re.compile(r"(height|width)\s+(\d{1,9})", re.IGNORECASE)
# The map's name may hold spaces, but no word of it is a bare number. The stored
# length is for 8 moves, and is not used.
_WHOLE = r"(\d{1,9})(?:\.0+)? "
_SCENARIO = re.compile(rf"[\d.]+ (\S+(?: (?![\d.]+ )\S+)*) {_WHOLE * 6}\d[\d.,eE+-]*")


def read_movingai(map_path: FilePath, scenario_path: FilePath) -> list[GridWorld]:
    """Returns one `GridWorld` for each scenario of a MovingAI map.

    Ground (`.`, `G`) and swamp (`S`) become spaces. Trees (`T`), water (`W`)
    and out-of-bounds cells (`@`, `O`) become walls. A scenario that starts on
    its goal is an error, as a world needs two cells for them.

    Args:
        map_path: A `.map` file, in UTF-8 or ASCII.
        scenario_path: The `.scen` file for that map.
    """
    scenario_path = check_path("scenario_path", scenario_path)
    rows = _read_map(check_path("map_path", map_path))
    worlds: list[GridWorld] = []
    first_map_name = None
    for number, line in _read_lines(scenario_path):
        place = f"line {number} of {scenario_path}"
        # Fewer commas than that are decimal commas, or part of a name.
        separators = r'[\s;",]+' if line.count(",") >= 8 else r'[\s;"]+'
        fields = _SCENARIO.fullmatch(re.sub(separators, " ", line).strip())
        if not worlds and len(re.findall(r"\d+", line)) < 7 and not line[0].isdigit():
            continue  # The version line, or a title.
        if fields is None:
            raise ValueError(
                "A scenario must have nine fields: bucket, map, width, height, start "
                f"x and y, goal x and y, and length. Received: {line[:80]!r} on {place}"
            )
        map_name = PureWindowsPath(fields[1]).name.casefold()
        first_map_name = first_map_name or map_name
        if map_name != first_map_name:
            raise ValueError(
                f"All the scenarios must be for one map, {first_map_name!r}. "
                f"Received: {map_name!r} on {place}"
            )
        worlds.append(_place(rows, [int(n) for n in fields.groups()[1:]], place))
    if not worlds:
        raise ValueError(
            "A scenario file must have at least one line of nine fields, separated "
            f"by tabs or spaces. Received: none in {scenario_path}"
        )
    return worlds


def _read_lines(path: Path) -> list[tuple[int, str]]:
    """Returns the lines that are not blank, with their numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"A MovingAI file must be UTF-8 or ASCII text. Received: {path} ({error})"
        ) from None
    lines = enumerate(map(str.strip, text.splitlines()), start=1)
    return [(number, line) for number, line in lines if line]


def _read_map(path: Path) -> list[str]:
    lines = iter(_read_lines(path))
    size = {}
    for _, line in lines:
        if line.lower() == "map":
            break
        if match := _HEADER_SIZE.fullmatch(line):
            size[match[1].lower()] = int(match[2])
    if len(size) < 2:
        raise ValueError(
            "A map file must start with the lines 'height N', 'width N' and 'map'. "
            f"Received: {path}, which does not"
        )
    check_shape(size["height"], size["width"])
    rows = []
    for number, line in lines:
        row = line.upper()
        if unknown := set(row).difference(_TERRAINS):
            raise ValueError(
                f"A MovingAI map may hold only {' '.join(_TERRAINS)}. "
                f"Received: {min(unknown)!r} on line {number} of {path}"
            )
        if len(row) != size["width"]:
            raise ValueError(
                f"Every row must have the header's width, {size['width']}. "
                f"Received: {len(row)} cells on line {number} of {path}"
            )
        rows.append(row.translate(str.maketrans(_TERRAINS)))
    if not rows or len(rows) != size["height"]:
        raise ValueError(
            f"The line 'map' must be followed by the header's height, {size['height']} "
            f"rows. Received: {len(rows)} rows in {path}"
        )
    return rows


def _place(rows: list[str], numbers: list[int], place: str) -> GridWorld:
    """Returns the map with a scenario's start and goal on it."""
    width, height, start_x, start_y, goal_x, goal_y = numbers
    if (height, width) != (len(rows), len(rows[0])):
        raise ValueError(
            f"The scenario must be for this map, {len(rows[0])} wide and {len(rows)} "
            f"high. Received: width {width} and height {height} on {place}"
        )
    ends: dict[str, Cell] = {SOURCE: (start_y, start_x), DESTINATION: (goal_y, goal_x)}
    rows = rows.copy()
    for symbol, (y, x) in ends.items():
        if y >= height or x >= width or rows[y][x] != SPACE:
            raise ValueError(
                "A scenario's start and goal must be two different open cells of "
                f"the map. Received: x={x}, y={y} on {place}"
            )
        rows[y] = rows[y][:x] + symbol + rows[y][x + 1 :]
    return GridWorld("\n".join(rows))
