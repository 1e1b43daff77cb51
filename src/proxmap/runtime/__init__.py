"""Threads, executors, compilation, memory estimates and progress."""
