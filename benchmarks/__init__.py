"""Speed and memory targets, as ratios to peers measured in the same run."""
