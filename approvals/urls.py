from django.urls import path

from . import api

urlpatterns = [
    path("api/v1/approvals", api.Approvals.as_view()),
    path("api/v1/approvals/<uuid:id>/decision", api.Decide.as_view()),
]
