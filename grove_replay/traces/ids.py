"""Trace and span ids: hashes of what the transcripts call things. Released ids never change."""

from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest


def trace_id(harness: str, run_id: str) -> str:
    return xxh3_128_hexdigest(f"{harness}/{run_id}".encode())


def run_name(run_id: str) -> str:
    """What a run's span id is made from."""
    return f"run/{run_id}"


def span_id(trace: str, name: str) -> str:
    """Names repeat across traces behind some gateways, and Phoenix wants span ids unique everywhere."""
    return xxh3_64_hexdigest(f"{trace}/{name}".encode())
