"""Hold the assembly to the IR's fences and atomic orderings, which show in no value."""
