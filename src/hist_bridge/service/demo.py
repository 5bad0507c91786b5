"""A made-up home that holds the sample history."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hist_bridge.config import Settings
from hist_bridge.service.bridge import Bridge
from hist_bridge.service.request import Request
from hist_bridge.sources.sample import plant


@contextmanager
def sample_request() -> Iterator[Request]:
    """It has no environment, so it reads and writes nothing of the user's."""
    with TemporaryDirectory(prefix="hist-bridge-demo-") as folder:
        home = Path(folder)
        plant(home)
        settings = Settings(
            {}, "linux", home, home, home / "config.json", home / "threads.json", home / "cache", home / "data"
        )
        with closing(Bridge(settings)) as bridge:
            yield Request(bridge)
