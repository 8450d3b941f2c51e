"""The application that `sayso serve` runs. Import it only once Django is set up."""

from channels.routing import ProtocolTypeRouter

from approvals import websocket

from .handler import Handler

application = ProtocolTypeRouter({"http": Handler(), "websocket": websocket.serve})
