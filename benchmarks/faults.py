"""The long fault run of docs/faults.md. Run it with `make faults`."""

import argparse
import json
import os
import sys
import time
from contextlib import closing
from pathlib import Path

import django


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.actions < 20 * max(options.faults, 1):
        parser.error("give at least 20 actions for each fault")

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # a throwaway data folder
    django.setup()
    from tests.faults import checker, plan
    from tests.faults.run import Run
    from tests.harness import services

    if not services.installed():
        sys.exit(f"The fault run {services.HINT}")
    started, loads = time.monotonic(), [os.getloadavg()[0]]

    def progress(line: str) -> None:
        loads.append(os.getloadavg()[0])
        print(f"{time.monotonic() - started:5.0f} s  fault {line}", file=sys.stderr)

    with closing(services.Postgres()) as postgres, closing(services.Redis()) as redis:
        run = Run(
            Path(os.environ["SAYSO_DATA_DIR"]), postgres.start(), redis.start(), options.seed, timeout=5
        )
        evidence = run.play(list(plan.entries(options.seed, options.actions)), options.faults, progress)
    report = {
        "seed": options.seed,
        "actions": len(evidence.rows),
        **checker.summary(evidence),
        "faults": run.faults,
        "MCP servers killed": run.servers_killed,
        "SQL commits cut": len(run.books.cut),
        "actions through /mcp": sum(entry.through_mcp for entry in evidence.entries),
        "replies": run.replies,
        "seconds": round(time.monotonic() - started),
        "cores": os.cpu_count(),
        "load": {"mean": round(sum(loads) / len(loads), 1), "highest": round(max(loads), 1)},
    }
    print(json.dumps(report, indent=2))
    found = {kind: ids for kind, ids in checker.violations(evidence).items() if ids}
    if found or run.replies["500"]:
        for each in run.cluster.processes:
            print(each.log, file=sys.stderr)
        sys.exit(f"Failed, with {run.replies['500']} replies of 500 and these violations: {found}")


if __name__ == "__main__":
    main()
