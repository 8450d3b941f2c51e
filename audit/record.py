from typing import Any

from .canonical import canonical
from .kinds import Kind
from .models import Event

SAYSO = "sayso"  # who acts when neither a person nor an agent does


def record(kind: Kind, who: str, subject: str, **data: Any) -> None:
    """Call it in the transaction that makes the change, so that neither is stored without the other."""
    Event.objects.create(kind=kind, who=who, subject=subject, data=canonical(data))
