"""Where tasks run: on threads, in processes or on Ray."""
