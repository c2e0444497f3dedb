"""The options that several commands share."""

from typing import Annotated, get_args

from typer import Option

from grove_replay.settings import Content

DESTINATION, CONTENT, LABELS, OUTPUT = "Destination", "Content", "Labels", "Output"

Endpoint = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="An OTLP/HTTP backend. `/v1/traces` is added unless it is there.",
        rich_help_panel=DESTINATION,
    ),
]
Headers = Annotated[
    list[str] | None,
    Option(
        "--header",
        metavar="NAME=VALUE",
        help="A header for the backend. Repeatable.",
        rich_help_panel=DESTINATION,
    ),
]
Langfuse = Annotated[
    bool,
    Option(
        "--langfuse", help="Langfuse, as its `LANGFUSE_*` variables describe it.", rich_help_panel=DESTINATION
    ),
]
Out = Annotated[
    str | None,
    Option(metavar="DIR", help="An archive of OTLP/JSON files in this folder.", rich_help_panel=DESTINATION),
]
ContentPolicy = Annotated[
    str | None,
    Option(
        "--content",
        metavar="POLICY",
        help="`all` (the default), `messages` for no tool arguments or results, or `none` for no text.",
        autocompletion=lambda: get_args(Content),
        rich_help_panel=CONTENT,
    ),
]
MaxText = Annotated[
    int | None,
    Option(
        metavar="N",
        help="The most characters in one attribute. The default is 16000.",
        rich_help_panel=CONTENT,
    ),
]
NoRedact = Annotated[bool, Option("--no-redact", help="Do not mask secrets.", rich_help_panel=CONTENT)]
User = Annotated[
    str | None, Option(metavar="ID", help="The `user.id` of every span.", rich_help_panel=LABELS)
]
Tags = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG", help="A tag for every trace. Repeatable.", rich_help_panel=LABELS),
]
Attributes = Annotated[
    list[str] | None,
    Option(
        "--attr", metavar="KEY=VALUE", help="An attribute for every span. Repeatable.", rich_help_panel=LABELS
    ),
]
IncludeOpen = Annotated[
    bool, Option("--include-open", help="Send unfinished turns as they stand. They can never be completed.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Count what would be sent. Send and store nothing.")]
Since = Annotated[
    str | None,
    Option(metavar="WHEN", help="Only turns that end after this: `90m`, `7d`, a local date or an ISO time."),
]
Until = Annotated[
    str | None, Option(metavar="WHEN", help="Only turns that start by this time. A date means its end.")
]
Projects = Annotated[
    list[str] | None, Option("--project", metavar="NAME_OR_DIR", help="Only this project. Repeatable.")
]
Strict = Annotated[
    bool,
    Option(
        "--strict",
        help="Exit 3 if a line was skipped or a sent turn's transcript changed.",
        rich_help_panel=OUTPUT,
    ),
]
Json = Annotated[bool, Option("--json", help="Print the report as one JSON object.", rich_help_panel=OUTPUT)]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only failures.", rich_help_panel=OUTPUT)]
