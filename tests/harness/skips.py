"""CI installs everything that a test can need, so there a skip is a failure."""

import os

import pytest


def fail_if_skipped():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails CI: {report.longrepr}"
        vars(report).pop("wasxfail", None)  # or pytest would not count the failure
    return report


pytest_runtest_makereport = pytest.hookimpl(wrapper=True, tryfirst=True)(fail_if_skipped)
pytest_make_collect_report = pytest_runtest_makereport
