"""The worker process, the Python that it runs on, and the packages that it needs."""
