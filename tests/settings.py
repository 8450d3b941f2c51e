"""The product's own settings, on a throwaway data folder that the servers under test share."""

import atexit
import os
import shutil
import tempfile

from tests.harness import hooks, services

for name in [name for name in os.environ if name.startswith("SAYSO_") and not name.startswith("SAYSO_TEST_")]:
    del os.environ[name]
os.environ.pop("DATABASE_URL", None)
os.environ.pop("REDIS_URL", None)

os.environ["SAYSO_DATA_DIR"] = tempfile.mkdtemp(prefix="sayso-test-")
atexit.register(shutil.rmtree, os.environ["SAYSO_DATA_DIR"], ignore_errors=True)
os.environ["SAYSO_CREDENTIAL_SHOP"] = "Bearer shop-secret-4711"
os.environ["SAYSO_CREDENTIAL_SQL"] = "the agent's pass:w@rd"  # of the role in tests/sql
os.environ["SAYSO_CREDENTIAL_MOUNTED_FILE"] = os.environ["SAYSO_DATA_DIR"] + "/mounted"  # tests make it
os.environ.update(hooks.ENVIRONMENT)
os.environ["SAYSO_METRICS_TOKEN"] = "metrics-secret-4711"
os.environ["SAYSO_SWEEP_INTERVAL"] = "1"  # an idle server's sweeps take processor time from the tests
os.environ["SAYSO_BRANCH_CHECK_INTERVAL"] = "2"
os.environ["SAYSO_REQUEUE_AFTER"] = "0.5"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright runs an event loop on the tests' thread

TEST_STACK = os.environ.get("SAYSO_TEST_STACK", "sqlite")
assert TEST_STACK in ("sqlite", "postgres"), "SAYSO_TEST_STACK must be sqlite or postgres"
if TEST_STACK == "postgres" and services.installed():
    for name, service in (("DATABASE_URL", services.Postgres()), ("REDIS_URL", services.Redis())):
        atexit.register(service.close)
        os.environ[name] = service.start().url

from tests.harness.quick_passwords import *  # noqa: E402, F403
