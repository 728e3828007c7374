"""Shows a walk as text or as pixels."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from kerakit.worlds.grid_world import (
    DESTINATION,
    ENEMY,
    LIFE,
    SOURCE,
    SPACE,
    WALL,
    Walk,
)

WALKER = "@"
_COLOURS = {
    SPACE: "white",
    SOURCE: "white",
    DESTINATION: "#FFE08A",
    WALL: "#4D4D4D",
    ENEMY: "#FFCCCC",
    LIFE: "#CCDDAA",
}
_TERRAIN_COLOUR, _WALKER_COLOUR, _TRAIL_COLOUR = "#BBCCEE", "#0072B2", "#8FC1DD"
_LARGEST_TILE, _SMALLEST_LETTERED_TILE, _PICTURE_SIDE = 40, 12, 1024


def as_text(walk: Walk) -> str:
    """Returns the map as it is now, with `@` for the walker."""
    symbols = walk.symbols()
    symbols[walk.cell[0]][walk.cell[1]] = WALKER
    return "\n".join(map("".join, symbols)) + "\n"


def as_pixels(walk: Walk, shape: tuple[int, int]) -> np.ndarray:
    """Returns an RGB picture with room for `shape` cells; the walker is a ring."""
    tile = int(np.clip(_PICTURE_SIDE // max(shape), 1, _LARGEST_TILE))
    image = Image.new("RGB", (shape[1] * tile, shape[0] * tile), _COLOURS[WALL])
    draw = ImageDraw.Draw(image)
    is_lettered = tile >= _SMALLEST_LETTERED_TILE

    def box(row: int, column: int) -> tuple[int, ...]:
        left, top = column * tile, row * tile
        return left, top, left + tile - 1, top + tile - 1

    def centre(row: int, column: int) -> tuple[float, float]:
        return (column + 0.5) * tile, (row + 0.5) * tile

    cells = list(np.ndenumerate(np.array(walk.symbols())))
    for cell, symbol in cells:
        colour = _COLOURS.get(symbol, _TERRAIN_COLOUR)
        has_edge = is_lettered and symbol != WALL
        draw.rectangle(box(*cell), colour, "#E6E6E6" if has_edge else None)
    stroke = max(tile // 8, 1)
    draw.line([centre(*cell) for cell in walk.path], _TRAIL_COLOUR, stroke, "curve")
    if is_lettered:
        font = ImageFont.load_default(tile // 2)
        for cell, symbol in cells:
            if symbol not in (SPACE, WALL):
                draw.text(centre(*cell), str(symbol), "black", font, "mm")
        draw.ellipse(box(*walk.cell), outline=_WALKER_COLOUR, width=stroke)
    else:
        draw.rectangle(box(*walk.cell), _WALKER_COLOUR)
    return np.array(image)
