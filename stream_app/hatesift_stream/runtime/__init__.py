"""How a process is put together. `pipeline.py` is the one wiring behind `worker`, `up`, `run` and `demo`."""
