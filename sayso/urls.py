from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.http import JsonResponse
from django.urls import include, path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from actions.api.problems import no_route

urlpatterns = [
    path("", include("approvals.urls")),
    path("api/v1/", include("actions.api.urls")),
    path("api/schema", SpectacularJSONAPIView.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerSplitView.as_view(), name="api-docs"),
    re_path("^api/", no_route),
    path("accounts/login/", LoginView.as_view(), name="account_login"),
    path("accounts/logout/", LogoutView.as_view(next_page="/"), name="account_logout"),
    path("admin/", admin.site.urls),
    path("healthz", lambda request: JsonResponse({"status": "ok"})),
]
