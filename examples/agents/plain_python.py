"""No framework: python examples/agents/plain_python.py AMOUNT"""

import sys

from sayso_client import SaysoError, Session, describe

with Session.open() as session:

    @session.guard()
    def refund(customer: str, amount: float) -> str:
        return f"Refunded {amount} EUR to {customer}."

    try:
        print(refund("c-17", float(sys.argv[1])))
    except SaysoError as error:
        sys.exit(describe(error))
