"""Tell a password from what a sentence or a table says about one."""

import re

from grove_replay.traces.secret_names import Suspicion, is_secret
from grove_replay.traces.secret_values import (
    JUDGED_BYTES,
    NEVER_IN_CODE,
    looks_random,
    mixes_letters_and_digits,
)

# Few runs need these, so `re` compiles them on first use.
_REMARK = (
    rb"(?i)n/a|set|hashed|encrypted|hidden|same|unchanged|missing|needed|supported|(?:en|dis)abled|plaintext"
    rb"|[bs]crypt|1password"
    # Algorithms and types, then sizes
    rb"|(?:(?:argon|pbkdf|scram-sha|sha|md|aes|rsa|[hre]s|ed|base|utf|oauth|n?varchar|u?int|float|v)"
    rb"[-_]?\d{1,5}(?:id|i|d)?|k8s|e2e|i18n|s3|ec2)(?:[-_./+][a-z]{0,12}+\d{0,4}+){0,4}|n?(?:var)?char\(\d+\)"
    rb"|\d[\d.]{0,3}[-+]?(?:[a-z]{1,2}|(?:char|bit|byte|digit|day|min|hour|fa)[a-z-]*)"
)
# A ticket, a cloud's region, a file, a URL or an address
_REFERENCE = (
    rb"[A-Z]+-\d+|[a-z]{2}-[a-z]+-\d|[\w./-]+\.[a-z]{1,4}(?:[:#][\w:-]+)?|\w+://.*|[\w.+-]+@[\w.-]+\.[a-z]+"
)
_CODE = rb"[-\w.&*]*[(\[<].*[)\]>]|\[\d*\]\w+|[\w-]+=[^=].*|--.*|[&*]\w+\.\w+"


def is_shown_password(value: bytes) -> bool:
    """Judge a value in a place that is meant for a password, where any word can be one."""
    return is_secret(value, Suspicion.PASSWORD) and not re.fullmatch(_REMARK, value[:JUDGED_BYTES])


def is_quoted_password(value: bytes) -> bool:
    """In a sentence, quotes also surround code."""
    return is_chosen(value) if any(map(value.__contains__, b"(.=")) else is_shown_password(value)


def is_chosen(value: bytes) -> bool:
    """Judge a value in a place where a plain word says something about a password instead."""
    value = value[:JUDGED_BYTES]
    is_random = looks_random(value)
    has_symbol = value[:1].isalpha() and any(map(value[:-1].__contains__, b"!@#$%"))
    is_no_word = is_random or mixes_letters_and_digits(value) or value.isdigit() or has_symbol
    if len(value) < 6 or not is_no_word or not is_shown_password(value) or re.fullmatch(_REFERENCE, value):
        return False
    return is_random or bool(NEVER_IN_CODE.search(value)) or not re.fullmatch(_CODE, value)
