import time


def eventually(look, seconds=30):
    """The first true value that `look` gives. The deadline is only there to end a test that has failed."""
    began = time.monotonic()
    while not (seen := look()):
        waited = time.monotonic() - began
        assert waited < seconds, f"still {seen!r} after {seconds} s"
        time.sleep(min(0.25, max(0.02, waited / 10)))  # looking often would slow down what it waits for
    return seen
