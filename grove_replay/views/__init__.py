"""Traces to something a person reads."""
