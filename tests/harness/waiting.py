import time


def eventually(look, seconds=30):
    """The first true value that `look` gives. The deadline is only there to end a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(0.02)
    return seen
