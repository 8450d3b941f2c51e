import json
from io import StringIO

import pytest
from django.core.management import call_command

from tests.harness.gateway import Gateway

CONNECTION = 'connections: [{name: api, type: http, url: "http://127.0.0.1:9/v1"}]\n'


@pytest.fixture
def files(database, tmp_path):
    """Applies configuration, with no server. The connection `api` is there."""
    files = Gateway(None, tmp_path)
    files.apply(CONNECTION)
    return files


@pytest.fixture
def imports(files, tmp_path):
    """Runs the command on bytes, or on the `paths` of an OpenAPI 3 document, and gives all that it prints."""

    def run(paths, *arguments, **root):
        document = {"openapi": "3.0.3", "paths": paths, **root}
        file, output = tmp_path / "document", StringIO()
        file.write_bytes(paths if isinstance(paths, bytes) else json.dumps(document).encode())
        call_command("import-openapi", "api", file, *arguments, stdout=output, stderr=output)
        return output.getvalue()

    return run
