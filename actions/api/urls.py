from django.urls import path, re_path

from . import views

ACTION = r"^actions/(?P<actionId>[A-Za-z0-9_-]+)"

urlpatterns = [
    path("sessions", views.Sessions.as_view()),
    path("session", views.ThisSession.as_view()),
    path("session/wait", views.SessionWait.as_view()),
    path("actions", views.Actions.as_view()),
    re_path(rf"{ACTION}$", views.OneAction.as_view()),
    re_path(rf"{ACTION}/wait$", views.Wait.as_view()),
    re_path(rf"{ACTION}/cancel$", views.Cancel.as_view()),
    re_path(rf"{ACTION}/claim$", views.Claim.as_view()),
    re_path(rf"{ACTION}/result$", views.Result.as_view()),
]
