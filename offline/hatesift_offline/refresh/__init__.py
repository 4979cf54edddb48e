"""New members from people's labels, and the gate that decides whether they serve."""
