"""The sizes that problems are padded to, so that the next step of an analysis finds its program compiled."""

import operator
from math import prod

Size = tuple[int, ...]
MOST_WASTE = 3  # an earlier room is used if it is no more than this many times what a new one would be

_rooms: dict[str, dict[Size, Size]] = {}


def room_for(kind: str, size: Size, usual: Size, *, most_waste: float = MOST_WASTE) -> Size:
    """The least room of this kind that is in use and holds the size, or else the `usual` one.

    Padding changes the rounding of sums, so a size keeps its room, and the same call gives the same last digits.
    """
    rooms = _rooms.setdefault(kind, {})
    if size not in rooms:
        holding = (room for room in set(rooms.values()) if all(map(operator.ge, room, size, strict=True)))
        fitting = sorted(room for room in holding if prod(room) <= most_waste * prod(usual))
        rooms.setdefault(size, min(fitting, key=prod, default=usual))
    return rooms[size]


def rounded_up(count: int, step: int) -> int:
    return count + -count % step
