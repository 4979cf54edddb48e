"""How a process is put together: its parts, its roles and their supervision."""
