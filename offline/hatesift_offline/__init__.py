"""Files in, bundles and reports out: training and evaluation."""
