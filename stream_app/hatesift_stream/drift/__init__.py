"""Notices when the feed has moved away from its own past, and asks moderators about it."""
