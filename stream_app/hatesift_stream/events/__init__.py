"""What comes in and what goes out: posts, decisions and events, each defined once."""
