"""Measures what docs/performance.md reports. Run it with `make bench`, on an idle machine."""

import argparse
import importlib
import os
import platform
import resource
import sqlite3
import tempfile
from pathlib import Path

from .table import HEAD

PARTS = (
    "verdicts",
    "engine",
    "live",
    "facts",
    "mcp",
    "openapi",
    "sql",
    "crowd",
    "rival",
    "history",
    "draft",
    "cluster",
    "release",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--scale", type=float, default=1, help="0.1 is a quick look, with a tenth of the work"
    )
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("SAYSO_", "DATABASE_URL", "REDIS_URL"))]:
        del os.environ[name]
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    parts = [importlib.import_module(f".{name}", __package__) for name in options.only]
    print(f"Machine: {machine()}\n", *(part.__doc__ for part in parts), HEAD, sep="\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="sayso-bench-") as folder:
        os.environ["SAYSO_DATA_DIR"] = folder
        for part in parts:
            for row in part.measure(options.scale):
                print(row, flush=True)


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "")
    return (
        f"{os.cpu_count()} cores ({model or platform.machine()}), load {os.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}. Clients and servers share it."
    )


if __name__ == "__main__":
    main()
