from django.dispatch import Signal

# Inside the transaction, with the locked `action`, the state `before` and `who`: its state has changed.
# If a receiver raises, the change is rolled back.
action_moved = Signal()
# After the commit, with `action`: its state has changed, or someone has voted on it. With `new` too.
action_changed = Signal()
# Inside the transaction, with the locked `action`: it now needs a person, or has been escalated to others.
action_waits = Signal()
# Inside the transaction, with the locked `action`: a person said that it did not run, and it has succeeded.
action_succeeded_late = Signal()
# Outside a transaction, with `action`: a worker should look at it, though its state has not changed.
# With `worker` too, if it must be that one.
action_needs_worker = Signal()
