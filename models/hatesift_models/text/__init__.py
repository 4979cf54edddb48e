"""What happens to a text before the network sees it."""
