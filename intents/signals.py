from django.dispatch import Signal

# After the commit, with `session`.
session_changed = Signal()
# Inside the transaction, with `session`: it needs its actor's approval.
session_waits = Signal()
# Inside the transaction, with `session`: a person must resume it or end it.
session_suspended = Signal()
# Inside the transaction, with the locked `session` and `who`: what has not started must go with it.
session_closed = Signal()
# After the commit, with `agent`, which is empty for every agent.
halted = Signal()
