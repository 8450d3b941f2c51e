"""`sayso-hook`, the command that Claude Code runs. There, any exit code but 0 and 2 lets the tool run.

It stands outside the package, and imports nothing of it until the `try`, so that a broken install blocks too.
"""

import os

BLOCK = 2


def main() -> None:
    try:
        from sayso_client import claude_code

        claude_code.main()
    except SystemExit:  # argparse has said why
        raise SystemExit(BLOCK) from None
    except BaseException as error:
        try:
            cause = type(error).__name__  # its text might hold a token
            os.write(2, f"Denied by Sayso, because its hook failed ({cause}). It did not run.\n".encode())
        finally:
            os._exit(BLOCK)


if __name__ == "__main__":
    main()
