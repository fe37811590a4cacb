"""Brain tumours, from up to four MR sequences."""
