"""The panels and their parts. They show choices and results, and compute nothing."""
