"""The floor: the least that any gateway with a record must do for a request."""
