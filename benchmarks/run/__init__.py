"""Running kernels on the CPU: its speed, and its agreement with the kernels' sources."""
