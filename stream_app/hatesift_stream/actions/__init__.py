"""What Hatesift does outside itself once something is decided.

`planner` turns rules' alerts and verdicts into actions, and `ledger` writes them to the log and the outbox. `sender`
empties the outbox into the sinks: the `platforms`, which act, and the `webhooks`, which are told of every event.
"""
