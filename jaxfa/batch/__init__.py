"""Running any core function over many problems. Nothing here knows any statistics."""

from jaxfa.batch.chunks import Gathering, each_chunk, in_chunks, progress_bar
from jaxfa.batch.devices import Placement, for_another_thread, is_chosen, may_wait, placement, using
from jaxfa.batch.handover import Handover
from jaxfa.batch.layout import NUMBERS_AT_ONCE, Layout
from jaxfa.batch.own_functions import OwnFunction
from jaxfa.batch.programs import (
    apply,
    apply_to_shares,
    apply_to_stack,
    back_on_host,
    fetched,
    on_device,
    once,
    repeat,
    subsets,
    without_waiting,
)
from jaxfa.batch.rooms import room_for, rounded_up
from jaxfa.batch.trees import blocks, cast, concatenate, length, padded, put, take, where

__all__ = [
    "NUMBERS_AT_ONCE",
    "Gathering",
    "Handover",
    "Layout",
    "OwnFunction",
    "Placement",
    "apply",
    "apply_to_shares",
    "apply_to_stack",
    "back_on_host",
    "blocks",
    "cast",
    "concatenate",
    "each_chunk",
    "fetched",
    "for_another_thread",
    "in_chunks",
    "is_chosen",
    "length",
    "may_wait",
    "on_device",
    "once",
    "padded",
    "placement",
    "progress_bar",
    "put",
    "repeat",
    "room_for",
    "rounded_up",
    "subsets",
    "take",
    "using",
    "where",
    "without_waiting",
]
