import json

from django.contrib.auth.models import AnonymousUser
from django.db import transaction
from django.urls import path
from rest_framework.authentication import BaseAuthentication
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from .models import Key, Row


class ByKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, Key]:
        return AnonymousUser(), Key.objects.get(
            secret=request.headers["Authorization"].removeprefix("Bearer ")
        )


class Floor(APIView):
    authentication_classes = [ByKey]
    parser_classes = [JSONParser]

    def post(self, request: Request) -> Response:
        with transaction.atomic():
            key = Key.objects.select_for_update().get(pk=request.auth.pk)
            Row.objects.create(key=key, text=json.dumps(request.data))
            Row.objects.create(key=key, text="stored")
        return Response({"actionId": request.data["actionId"], "state": "stored"}, 201)


urlpatterns = [path("api/v1/actions", Floor.as_view())]
