"""The trunk and its members, and the engines that run them."""
