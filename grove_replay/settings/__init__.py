"""Options, variables and the config file, resolved once."""

from grove_replay.settings.model import Content, ContentSettings, Labels, Options, Settings, Target
from grove_replay.settings.resolve import resolve

__all__ = ["Content", "ContentSettings", "Labels", "Options", "Settings", "Target", "resolve"]
