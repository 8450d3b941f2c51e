from django.contrib import admin
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularSwaggerSplitView

from actions.api.mcp.views import Endpoint
from actions.api.problems import no_route, server_error
from actions.api.schema import schema
from sayso.accounts.views import to_sign_in
from sayso.config.openapi.upload import upload
from sayso.drafting.page import draft_page

handler500 = server_error

urlpatterns = [
    path("api/v1/", include("actions.api.urls")),  # first, since agents make the most requests
    re_path("^mcp/?$", Endpoint.as_view()),
    path("", include("approvals.urls")),
    path("api/schema", schema, name="schema"),
    path("api/docs", SpectacularSwaggerSplitView.as_view(), name="api-docs"),
    re_path("^api/", no_route),
    path("accounts/", include("sayso.accounts.urls")),
    path("admin/login/", to_sign_in),  # the admin's own form knows neither throttling nor TOTP
    path("admin/intents/connection/<int:pk>/import/", admin.site.admin_view(upload), name="import-openapi"),
    path("admin/intents/agent/<int:pk>/draft/", admin.site.admin_view(draft_page), name="draft-intent"),
    path("admin/", admin.site.urls),
]
