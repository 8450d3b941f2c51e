from django.apps import AppConfig


class ActionsConfig(AppConfig):
    name = "actions"

    def ready(self) -> None:
        from audit import chain
        from intents.signals import halted, session_changed, session_closed

        from . import after_move, hints, tasks, withdrawals
        from .context import counts, labels
        from .signals import action_changed, action_moved, action_needs_worker
        from .worker import holding, retention, sweeper, waiting_cards

        action_moved.connect(counts.update_session)
        action_moved.connect(labels.add_to_session)
        action_moved.connect(after_move.log_move)
        action_moved.connect(after_move.signal_move)
        action_changed.connect(hints.wake)
        action_changed.connect(tasks.queue_if_ready)
        action_changed.connect(waiting_cards.queue_look_after_write)
        action_needs_worker.connect(tasks.queue)
        session_changed.connect(hints.wake)
        session_closed.connect(withdrawals.cancel_with_session)
        halted.connect(withdrawals.deny_halted)
        sweeper.swept.connect(holding.look_after_upstreams)
        sweeper.swept.connect(retention.prune)
        sweeper.swept.connect(waiting_cards.queue_periodic_looks)
        sweeper.swept.connect(chain.seal)
