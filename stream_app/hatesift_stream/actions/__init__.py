"""What Hatesift does outside itself once something is decided."""
