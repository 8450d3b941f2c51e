from django.dispatch import Signal

# After the commit, with `action`: its state has changed, or someone has voted on it.
action_changed = Signal()
