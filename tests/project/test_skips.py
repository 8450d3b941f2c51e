import subprocess
import sys

import pytest

from tests.harness.processes import ROOT

pytestmark = pytest.mark.any_stack

SKIPS = {
    "in_a_test": "def test_it(): pytest.skip('needs a program')",
    "by_a_mark": "@pytest.mark.skip('needs a program')\ndef test_it(): pass",
    "at_collection": "pytest.skip('needs a program', allow_module_level=True)",
}


def run(folder, skips, **env):
    (folder / "test_fine.py").write_text("def test_it(): pass")
    for name in skips:
        (folder / f"test_{name}.py").write_text(f"import pytest\n{SKIPS[name]}")
    command = [sys.executable, "-m", "pytest", "-ra", "-p", "tests.harness.skips"]
    env |= {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("skip", SKIPS)
def test_a_skip_fails_ci(tmp_path, skip):
    done = run(tmp_path, [skip], CI="1")
    assert done.returncode != 0
    assert "A skip fails CI" in done.stdout


def test_elsewhere_a_skip_says_what_is_missing(tmp_path):
    done = run(tmp_path, SKIPS)
    assert done.returncode == 0
    assert done.stdout.count("needs a program") == len(SKIPS)
