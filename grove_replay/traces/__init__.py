"""Runs to traces: placing sub-agents, building spans, and deciding what text they carry."""
