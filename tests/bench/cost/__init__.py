"""The benchmark of what profiling costs: `make bench`."""
