"""Files to runs. Nothing outside this package knows a transcript format."""
