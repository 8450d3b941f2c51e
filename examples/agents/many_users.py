"""One service for many users: python examples/agents/many_users.py USER AMOUNT

It holds one token for the whole group: sayso token support-bot --group support
"""

import sys

from sayso_client import SaysoError, Session, describe


def handle_request(signed_in_user: str, amount: float) -> str:
    """The user comes from your own sign-in, and never from a prompt or from anything that a model wrote."""
    try:
        with Session.open(actor=signed_in_user) as session:

            @session.guard()
            def refund(customer: str, amount: float) -> str:
                return f"Refunded {amount} EUR to {customer}."

            return refund("c-17", amount)
    except SaysoError as error:
        return describe(error)


print(handle_request(sys.argv[1], float(sys.argv[2])))
