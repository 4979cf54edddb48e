"""Topics, publishing, Faust's batch driver and the embedded broker."""
