def amend(person, card, arguments):
    """Through the server, which wakes the waiting call. It would see this process's change only after 5 s."""
    path = f"/api/v1/approvals/{card['reviewUrl'].rpartition('/')[2]}/amendment"
    person.http.post(path, json={"digest": card["digest"], "arguments": arguments}).raise_for_status()
