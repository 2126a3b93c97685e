"""Progress of a pipeline step, as marked lines on standard output.

On a cluster they are the step's log. Locally, `riskweave run` reads them and draws progress bars.
"""

import json
from dataclasses import asdict, dataclass
from typing import Literal

_MARK = "riskweave> "


@dataclass(frozen=True)
class Update:
    kind: Literal["working", "done", "note", "error", "outcome"]
    text: str
    done: int = 0
    total: int = 0
    status: int = 0  # of an error

    def send(self) -> None:
        print(_MARK + json.dumps(asdict(self)), flush=True)

    @classmethod
    def parse(cls, line: str) -> "Update | None":
        return cls(**json.loads(line[len(_MARK) :])) if line.startswith(_MARK) else None


def working(text: str, done: int = 0, total: int = 0) -> None:
    Update("working", text, done, total).send()


def note(text: str) -> None:
    Update("note", text).send()
