NAMES = {"proposed": "Checking", "validated": "Waiting", "pending": "Waiting", "executing": "Running"}


def name_of(state: str) -> str:
    """The state of an action or a session, in a reviewer's words."""
    return NAMES.get(state, state.capitalize())
