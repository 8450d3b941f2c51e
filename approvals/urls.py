from django.urls import path

from . import api, views

urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("approvals/<uuid:id>", views.card, name="card"),
    path("approvals/<uuid:id>/amend", views.amend, name="amend"),
    path("approvals/<uuid:id>/grant", views.grant, name="grant"),
    path("grants/<uuid:id>/revoke", views.revoke_grant, name="revoke-grant"),
    path("history", views.history, name="history"),
    path("sessions/<uuid:id>", views.timeline, name="timeline"),
    path("sessions/<uuid:id>/end", views.end_session, name="end-session"),
    path("sessions/<uuid:id>/resume", views.resume_session, name="resume-session"),
    path("api/v1/approvals", api.Approvals.as_view()),
    path("api/v1/approvals/<uuid:id>/decision", api.Decide.as_view()),
    path("api/v1/approvals/<uuid:id>/amendment", api.Amend.as_view()),
    path("api/v1/approvals/<uuid:id>/settlement", api.Settle.as_view()),
    path("api/v1/approvals/<uuid:id>/grant", api.Granting.as_view()),
    path("api/v1/approvals/<uuid:id>/resumption", api.Resume.as_view()),
]
