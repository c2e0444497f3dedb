"""What can be set, before and after it is resolved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from grove_replay.errors import UsageError

Content = Literal["all", "messages", "none"]

DEFAULT_MAX_TEXT = 16_000
# Below this a message's own JSON does not fit; above it, one span can exceed a request.
MAX_TEXT_RANGE = range(200, 200_001)
DEFAULT_PATIENCE = 30.0

LANGFUSE_OTLP_PATH = "/api/public/otel"
PHOENIX_PROJECT_HEADER = "x-project-name"
PHOENIX_PROJECT_ATTRIBUTE = "openinference.project.name"
# These choose a project behind one URL, so they are part of which destination it is, and no secret.
PROJECT_HEADERS = (
    PHOENIX_PROJECT_HEADER,
    "x-scope-orgid",
    "x-honeycomb-dataset",
    "langsmith-project",
    "x-bt-parent",
)


class Options(Struct, kw_only=True):
    """What the command line said. None and empty mean that it said nothing."""

    endpoint: str | None = None
    headers: list[str] = []
    langfuse: bool = False
    out: str | None = None
    content: str | None = None
    max_text: int | None = None
    no_redact: bool = False
    user: str | None = None
    tags: list[str] = []
    attributes: list[str] = []

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """Those of a command's arguments that are these options."""
        return cls(
            **{name: arguments[name] for name in cls.__struct_fields__ if arguments.get(name) is not None}
        )


def check_content(policy: str, max_text: int, sources: Mapping[str, str]) -> None:
    def refusal(name: str, reason: str) -> UsageError:
        return UsageError(f"{sources[name]}: {reason}" if name in sources else reason)

    if policy not in get_args(Content):
        raise refusal("content", f"The content policy must be all, messages or none, not {policy!r}.")
    if max_text not in MAX_TEXT_RANGE:
        low, high = MAX_TEXT_RANGE[0], MAX_TEXT_RANGE[-1]
        raise refusal(
            "max_text", f"The text limit must be from {low} to {high:,} characters, not {max_text}."
        )


class ContentSettings(Struct, frozen=True, kw_only=True):
    """What text spans carry. `patterns` and `allow` are RE2 expressions to mask and to leave alone."""

    content: Content = "all"
    max_text: int = DEFAULT_MAX_TEXT
    redact: bool = True
    patterns: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    own_secrets: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_content(self.content, self.max_text, {})

    def digest(self) -> str:
        """Changes when spans would. It is stored, so it holds no pattern, which may spell out a secret."""
        from zlib import crc32

        rules = crc32(repr((self.patterns, self.allow)).encode())
        return f"{self.content}/{self.max_text}/{f'{rules:08x}' if self.redact else 'unmasked'}"


class Labels(Struct, frozen=True, kw_only=True):
    """What the user adds to every span."""

    user: str = ""
    tags: tuple[str, ...] = ()
    attributes: dict[str, str] = {}

    def __post_init__(self) -> None:
        try:
            "".join((self.user, *self.tags, *self.attributes, *self.attributes.values())).encode()
        except UnicodeEncodeError as error:
            raise UsageError("The user, a tag or an attribute is not valid Unicode.") from error


class Target(Struct, kw_only=True):
    """Where traces go: a URL, or else a folder."""

    source: str  # which setting chose it, in words
    url: str = ""
    folder: Path | None = None
    headers: dict[str, str] = {}
    resource: dict[str, str] = {}
    from_otel_variables: bool = False
    is_fallback: bool = False

    def __repr__(self) -> str:
        return f"Target({self.name!r})"

    @property
    def name(self) -> str:
        """Safe to show and to store."""
        return self.url.partition("?")[0] or str(self.folder)

    @property
    def langfuse_base(self) -> str:
        base, found, _ = self.name.partition(f"{LANGFUSE_OTLP_PATH}/")
        return base if found else ""

    @property
    def phoenix_project(self) -> str:
        return self.headers.get(PHOENIX_PROJECT_HEADER) or self.resource.get(PHOENIX_PROJECT_ATTRIBUTE, "")


class Settings(Struct, kw_only=True):
    target: Target
    content: ContentSettings
    labels: Labels
    state_dir: Path
    config_file: Path
    workspaces_file: Path
    content_owner: str = "transcript"  # which of replay and the gateway sends Claude's text and tokens
    folders: list[Path] = []  # where transcripts are; empty for the CLIs' own folders
    include: list[str] = []
    exclude: list[str] = []
    patience: float = DEFAULT_PATIENCE
    ca_file: str = ""
    proxy: str = ""  # where the environment names none
    sources: dict[str, str] = {}  # by config key, where each setting that is not at its default came from
    has_langfuse_keys: bool = False
