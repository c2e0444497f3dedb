"""Trace and span ids: hashes of what the transcripts call things. Released ids never change."""

from hashlib import sha256


def trace_id(harness: str, run_id: str) -> str:
    return sha256(f"{harness}/{run_id}".encode()).hexdigest()[:32]


def span_id(trace: str, name: str) -> str:
    """Names repeat across traces behind some gateways, and Phoenix wants span ids unique everywhere."""
    return sha256(f"{trace}/{name}".encode()).hexdigest()[:16]
