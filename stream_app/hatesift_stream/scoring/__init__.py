"""The batcher and the cache that stand between the agent and the scorer."""
