"""Receives agents' own OTLP, and sends it on in the shape that replay gives transcripts."""
