"""Public data sets, read from one folder that has a subfolder for each."""
