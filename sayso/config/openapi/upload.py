"""The admin's page for importing a document."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from actions.connectors.tools import takes_documents
from audit.admin import page, require, who
from intents.models import Connection
from intents.models.fields import LinesInput
from sayso.config.tool_schemas import visible

from .document import DocumentError
from .operations import import_openapi

# An import also creates the starter intent.
PERMISSIONS = ("view_connection", "add_operation", "change_operation", "add_policy")
MAX_FILE = 2_000_000  # the server's limit for a request leaves room for the rest of the form


class UploadForm(forms.Form):
    document = forms.FileField(
        widget=forms.FileInput(attrs={"data-limit": MAX_FILE}),
        help_text="Swagger 2.0, or OpenAPI 3.0 or 3.1, in JSON or YAML. "
        "For a file of 2 MB or more, use the command sayso import-openapi.",
    )
    only = LinesInput(
        required=False,
        help_text="Leave it empty for all operations, or give ids or paths, one to a line: repo*Pull*.",
    )


def upload(request: HttpRequest, pk: int) -> HttpResponse:
    for permission in PERMISSIONS:
        require(request, f"intents.{permission}")
    connection = get_object_or_404(Connection, pk=pk)
    if not takes_documents(connection.type):
        raise Http404
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    report, check = None, "check" in request.POST
    if form.is_valid():
        content, only = form.cleaned_data["document"].read(), form.cleaned_data["only"]
        try:
            report = import_openapi(connection, content, who(request), only, check)
        except DocumentError as error:
            form.add_error("document", visible(str(error)))
    title = f"Import operations into {connection}"
    return page(
        request, "admin/import.html", title, connection=connection, form=form, report=report, check=check
    )
