"""What the rest passes around: volumes, exams, cases, segments and tasks."""
