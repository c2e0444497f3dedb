"""Traces to a destination: OTLP encoding, HTTP, the archive, read-back and the checkpoint store."""
