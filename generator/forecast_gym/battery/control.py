"""One rule, on both sides of its boundary."""

from collections.abc import Callable
from typing import NamedTuple

# Plays the refused case when given True, and the nearest accepted case when given False.
Play = Callable[[bool], object]


class Control(NamedTuple):
    code: str
    refused: str
    accepted: str
    play: Play


class Controls(list[Control]):
    def add(self, code: str, refused: str, accepted: str) -> Callable[[Play], Play]:
        def register(play: Play) -> Play:
            self.append(Control(code, refused, accepted, play))
            return play

        return register
