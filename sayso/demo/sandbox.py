"""The demo's throwaway folder. Django's settings create the data folder, so this comes before them."""

import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER = "SAYSO_DEMO_FOLDER"
# Any of these could point the demo at something real.
FOREIGN = ("SAYSO_", "DATABASE_URL", "REDIS_URL", "CELERY_", "DJANGO_", "GIT_")


@contextmanager
def sandbox() -> Iterator[None]:
    for name in [name for name in os.environ if name.startswith(FOREIGN)]:
        del os.environ[name]
    # The server takes these over once it runs. Before that, they must unwind too, or the folder would stay.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with tempfile.TemporaryDirectory(prefix="sayso-demo-") as folder:
        os.environ.update(
            {
                FOLDER: folder,
                "SAYSO_DATA_DIR": str(Path(folder, "data")),
                "DJANGO_SETTINGS_MODULE": "sayso.settings",
                "SAYSO_LOG_FORMAT": "text",
                "SAYSO_LOG_LEVEL": "warning",  # the demo tells its own story
                "no_proxy": "*",  # all of the demo is on this machine
            }
        )
        try:
            yield
        except KeyboardInterrupt:
            sys.exit(130)
