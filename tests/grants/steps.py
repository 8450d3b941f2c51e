from tests.approvals.scenes import id_of

UP_TO_500 = {"amount": {"min": 1, "max": 500}}


def pay(agent, amount=200, payee="acme"):
    """The caller runs it, so it rests in `approved` until it is claimed."""
    return agent.submit("pay", {"payee": payee, "amount": amount})


def vote(person, card, count=5, seconds=600, arguments=UP_TO_500):
    terms = {"count": count, "seconds": seconds, "arguments": arguments}
    return person.http.post(
        f"/api/v1/approvals/{id_of(card)}/grant", json={"digest": card["digest"], **terms}
    )


def give(person, card, **terms):
    return vote(person, card, **terms).raise_for_status().json()


def revoke(person, card):
    return person.http.delete(f"/api/v1/approvals/{id_of(card)}/grant")


def refusal(reply):
    return reply.status_code, reply.json()["code"]
