"""How well `sanitize --keywords` takes random words out of real speech, and `restore` undoes it.

    python benchmarks/studies/keywords.py CORPUS SCRATCH [--clips N] [--method M]
        [--no-transcripts | --mask-keywords]

The keywords are drawn evenly from the distinct words of the clips' transcripts; in a script without
spaces, from its pairs of characters. The judge is a recogniser that the job never used. Only a
literal match is an occurrence, so a replaced inflection counts as another word touched; but a
keyword counts as recognised in any form.
"""

import argparse
import json
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import voxveil
from voxveil.audio.files import read_clip
from voxveil.corpora import open_corpus
from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.words import is_unspaced, keys_of, rewrite, split, stretch
from voxveil.models.registry import PUBLISHED
from voxveil.schemas.keyword_tables import SUBSTITUTIONS
from voxveil.schemas.tables import LEDGER

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("scratch", type=Path, help="a new folder")
parser.add_argument("--clips", type=int, default=32)
parser.add_argument("--keywords", type=int, default=50)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--method", default="resynthesis")
parser.add_argument("--replacement", default="safeword")
transcript_mode = parser.add_mutually_exclusive_group()
transcript_mode.add_argument("--no-transcripts", action="store_true")
transcript_mode.add_argument(
    "--mask-keywords", action="store_true", help="write [MASKED] for each keyword in transcripts"
)
parser.add_argument("--judge", default="whisper-small")
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()
scratch, draws = arguments.scratch, random.Random(arguments.seed)

clips = draws.sample([c for c in open_corpus(arguments.corpus).clips if c.text], arguments.clips)
language, texts, transcript_paths = clips[0].language or "en", {}, {}
for clip in clips:
    copy = scratch / "corpus" / clip.speaker_id / clip.path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(clip.path, copy)
    texts[f"{clip.speaker_id}/{copy.stem}"] = clip.text
    if not arguments.no_transcripts:
        transcript_paths[copy.with_suffix(".txt")] = clip.text


def candidates(text):
    keys = keys_of(text)
    return map(str.__add__, keys[::2], keys[1::2]) if is_unspaced(keys[0]) else keys


words = draws.sample(sorted({w for t in texts.values() for w in candidates(t)}), arguments.keywords)
(scratch / "keywords.txt").write_text("\n".join(["keyword", *words]), encoding="utf-8")
matcher = Matcher(map(Keyword, words), language)


def occurrences(text, find=matcher.find_literal):
    return Counter(keyword.text for _, keyword in find(text))


def mask_keywords(text):
    spans = (stretch(split(text), span) for span, _ in matcher.find_literal(text))
    return rewrite(text, [(start, stop, "[MASKED]") for start, stop in spans])[0]


for path, text in transcript_paths.items():
    path.write_text(mask_keywords(text) if arguments.mask_keywords else text, encoding="utf-8")


start = time.perf_counter()
summary = voxveil.sanitize(
    scratch / "corpus",
    scratch / "out",
    keywords=scratch / "keywords.txt",
    method=arguments.method,
    replacement=arguments.replacement,
    language=language,
    models="compact",
    skip_audit=True,
    max_dropped=1,
    workers=arguments.workers,
)
seconds = time.perf_counter() - start

judge, heard, truth = PUBLISHED[arguments.judge].fetch().load(), {}, {}
for entry in LEDGER.read(summary.work / "ledger", "benchmark"):
    if entry.released_path and (own := occurrences(texts[entry.utterance_id])):
        path = entry.released_path
        heard[path], truth[path] = judge.transcribe(read_clip(summary.out / path), language), own
lines = [json.dumps({"path": path, "text": text}) for path, text in heard.items()]
(scratch / "heard.jsonl").write_text("\n".join(lines))
restored = voxveil.restore(scratch / "heard.jsonl", summary.work).texts


def count(found, find=matcher.find_literal):
    return sum((occurrences(found[path], find) & own).total() for path, own in truth.items())


total, touched = sum(own.total() for own in truth.values()), 0
for row in SUBSTITUTIONS.read(summary.work / "substitutions", "benchmark"):
    expected = Counter(
        k for w in occurrences(texts[row.utterance_id]).elements() for k in keys_of(w)
    )
    touched += (Counter(keys_of(" ".join(row.originals))) - expected).total()
others = sum(len(keys_of(text)) for text in texts.values())
others -= sum(len(span) for text in texts.values() for span, _ in matcher.find_literal(text))
print(f"Occurrences in released clips: {total}")
print(f"No longer recognised: {1 - count(heard, matcher.find) / total:.1%}")
print(f"Other words touched: {touched / others:.2%} of {others}")
print(f"Clips dropped: {summary.dropped} of {summary.found} {summary.drop_reasons or ''}")
print(f"Restored: {count(restored) / total:.1%}")
print(f"Seconds per second, with start-up: {seconds / summary.hours / 3600:.2f}")
