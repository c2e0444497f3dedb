"""Real parts for the tests: a home, a backend on loopback, and transcripts."""
