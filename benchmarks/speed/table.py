"""The rows that the benchmark prints."""

from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    result: str
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        word = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {self.measure} | {self.result} | {self.target} | {word} |"


HEAD = "| Measure | Result | Target | |\n| --- | --- | --- | --- |"
