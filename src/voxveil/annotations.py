"""Annotation tags in transcripts: notes such as [noise] or <unk> that nobody spoke."""

import re

ANNOTATION_TAG = re.compile(
    r"\[[^\[\]\n]{0,60}\]|<[^<>\s][^<>\n]{0,60}>|\{[^{}\n]{0,60}\}"
    r"|【[^【】\n]{0,60}】"
    r"|\(\(\s*\)\)"  # LDC's mark for unintelligible speech
    r"|\+\+[A-Za-z_]{1,30}\+\+"  # Sphinx's filler words
)

# The words with which transcribers mark speech that they have deliberately left out.
MASK_WORD = re.compile(
    r"(?<![a-z])(?:(?:first|last|sur)?name|mask(?:ed)?|redact(?:ed)?|anon(?:ymi[sz]ed)?|pii|person"
    r"|place|location|city|address|org(?:ani[sz]ation)?|number|phone_?number|e-?mail)(?![a-z])",
    re.IGNORECASE,
)


def strip_annotation_tags(text: str) -> str:
    """Return `text` with each tag replaced by as many spaces, so that offsets stay valid."""
    return ANNOTATION_TAG.sub(lambda tag: " " * len(tag[0]), text)
