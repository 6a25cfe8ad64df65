"""Notes the inputs of a step in its report, so that a change to one recomputes the step."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xp.usercode.inputs import states, watch


@contextmanager
def watching(reads: dict[str, str], call: Any = None) -> Iterator[None]:
    """Add to `reads` the state of each input of a block that runs `call`."""
    with watch.watching(call) as watched:
        yield
    reads |= states.merged(reads, watched.inputs, states.of_libraries())
