"""Starts a refresh when the feed has drifted, and on schedule."""
