"""How `sanitize` takes keywords out: what it must have ready, and what it keeps of the work."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from voxveil.corpora import Corpus
from voxveil.errors import InputError, some_of
from voxveil.keywords import safewords, substitution
from voxveil.keywords.lists import read_keywords
from voxveil.keywords.matching import Keyword
from voxveil.keywords.recording import Ears
from voxveil.methods import SANITIZERS
from voxveil.models.model import Weights
from voxveil.models.selection import select_models
from voxveil.numerals import say_number
from voxveil.pipelines.keyword_steps import REDACT
from voxveil.pipelines.steps import VoiceChanger
from voxveil.schemas.keyword_tables import UNCHANGED, Redaction
from voxveil.schemas.tables import Clip, Sanitization, StagedClip
from voxveil.settings import Settings
from voxveil.spools import spool
from voxveil.storage import file_sha256, fingerprint
from voxveil.workflow import keyword_recheck, spoken_samples, staging
from voxveil.workflow.job import Job
from voxveil.workflow.preparing import ready, ready_recogniser
from voxveil.workflow.synthesis_models import fetch_voices

log = logging.getLogger(__name__)

LISTENING_COST = 0.8  # CPU seconds to listen to a second of speech, roughly


class Redacting:
    def __init__(self, settings: Settings, corpus: Corpus, languages: Sequence[str]) -> None:
        content = settings.content
        speakers = {clip.speaker_id for clip in corpus.clips}
        keywords = read_keywords(content.keywords, speakers) if content.keywords else []
        self._given = spoken_samples.read_given(keywords, all_needed=content.spotter == "dtw")
        by_speaker: dict[str | None, list[Keyword]] = defaultdict(list)
        for keyword in keywords:
            by_speaker[keyword.speaker_id].append(keyword)
        buckets, hashed_buckets, voices = {}, {}, {}
        if content.replacement == "safeword":
            buckets = _buckets(settings, languages, keywords)
            # Literal matches alone, so that wider matching leaves transform ids as they are.
            hashed_buckets = _buckets(settings, languages, keywords, literal_only=True)
            voices = fetch_voices(settings, languages, "A safeword", "use --replacement silence")
        elif content.replacement == "tone" and SANITIZERS[settings.method].needs_whole_clip:
            raise InputError(
                f"{settings.method} keeps no word times for a tone. Use --replacement silence."
            )
        ears = _ears(settings, languages)
        self._brief = substitution.Brief(content, dict(by_speaker), ears, voices, buckets)
        used = {name: _models(ears[name], voices.get(name, ())) for name in languages}
        self.models = [model for models in used.values() for model in models]
        how = content.model_dump(exclude={"keywords", "safewords"})
        self._of_language = {
            name: fingerprint(
                substitution.VERSION, how, hashed_buckets.get(name), [m.sha256 for m in own]
            )
            for name, own in used.items()
        }
        self._of_speaker = {name: _fingerprint(own) for name, own in by_speaker.items()}

    def refuse_kept_keywords(self, job: Job) -> None:
        """Kept cells ship as they are."""
        listed = job.corpus.clips if job.settings.keep_columns else ()
        for clip in (clip for clip in listed if job.dropped.spares(clip.utterance_id)):
            for column, cell in (clip.details or {}).items():
                matcher = self._brief.matcher(
                    clip.speaker_id, clip.language or job.settings.language
                )
                for _, keyword in matcher.find(cell):
                    raise InputError(
                        f"The column {column} holds the keyword on line {keyword.line}, for the "
                        f"clip {clip.utterance_id}. Leave it out of --keep-columns, or edit it."
                    )

    def heeds(self, clip: Clip) -> tuple[object, ...]:
        """What decides a clip's audio. Samples from other clips only add hits, and do not count."""
        lists = [self._of_speaker.get(owner) for owner in (None, clip.speaker_id)]
        return self._of_language[clip.language], lists, clip.text

    def stage(
        self,
        job: Job,
        corpus: Sequence[Clip],
        work: Iterable[tuple[Clip, Sanitization]],
        changer: VoiceChanger,
        cost: float,
    ) -> Mapping[str, StagedClip]:
        templates = spoken_samples.templates(job, corpus, self._brief, self._given)
        brief = dataclasses.replace(self._brief, templates=templates)
        requests = spool(
            (clip, Redaction(**dataclasses.asdict(row), speaker_id=clip.speaker_id))
            for clip, row in work
        )
        keyword_recheck.recheck_staged_clips(job, requests, brief)
        staged = staging.stage(job, REDACT.given(changer=changer, brief=brief), requests, cost)
        job.substitutions.update(
            (name, row) for name, row in staged.items() if row.originals and not row.reason
        )
        if len(staged) == len(corpus):
            self._warn_of_unfound(job, corpus)
        return staged

    def _warn_of_unfound(self, job: Job, clips: Sequence[Clip]) -> None:
        """One that is misspelt would stay in."""
        found = {
            keyword.keys
            for clip in clips
            for original in job.substitutions.get(clip.utterance_id, UNCHANGED).originals
            for _, keyword in self._brief.matcher(clip.speaker_id, clip.language).find(original)
        }
        listed = (keyword for own in self._brief.keywords.values() for keyword in own)
        if lines := sorted(keyword.line for keyword in listed if keyword.keys not in found):
            log.warning(
                "No released clip had the keywords on these lines: %s. Check their spelling.",
                some_of(lines, 20),
            )


def _fingerprint(keywords: Sequence[Keyword]) -> str:
    """The same for a list in another order or letter case."""
    entries = {
        (k.keys, k.word_class or "", file_sha256(k.sample) if k.sample else "") for k in keywords
    }
    return fingerprint(sorted(entries))


def _models(ears: Ears, voices: Sequence[Weights]) -> list[Weights]:
    return [model for model in (ears.recogniser, ears.aligner, ears.tagger, *voices) if model]


def _buckets(
    settings: Settings,
    languages: Sequence[str],
    keywords: Sequence[Keyword],
    literal_only: bool = False,
) -> dict[str, safewords.Buckets]:
    path = settings.content.safewords
    listed = safewords.read_safewords(path) if path else safewords.built_in()
    allowed = safewords.without(listed, keywords, literal_only)
    buckets = {language: safewords.buckets_for(language, allowed) for language in languages}
    if lacking := [language for language in languages if not buckets[language]]:
        raise InputError(
            f"For the language {some_of(lacking)} there is no safeword that is not a keyword. "
            "List some with --safewords, or use --replacement silence."
        )
    return buckets


def _ears(settings: Settings, languages: Sequence[str]) -> dict[str, Ears]:
    content, selection = settings.content, select_models(settings.models)
    if content.spotter == "dtw":
        return dict.fromkeys(languages, Ears())

    def first(role: str, language: str) -> Weights | None:
        own = [model for model in selection[role] if model.language == language.partition("-")[0]]
        return next(iter(ready(own[:1])), None)

    taggers = dict.fromkeys(languages) | {
        name: first("taggers", name) for name in languages if {*content.redact} - {"numbers"}
    }
    for language in languages:
        if {*content.redact} - {"numbers"} and not taggers[language]:
            raise InputError(
                f"No model finds names in the language {language}. Name one under `taggers` in a "
                "models file (--models), or list them with --keywords."
            )
        if "numbers" in content.redact and say_number(1, language).isdecimal():
            raise InputError(
                f"The number words of the language {language} are not known. List them with "
                "--keywords, and leave numbers out of --redact."
            )
    recogniser = ready_recogniser(
        settings,
        languages,
        "it cannot hear keywords. Correct --language, or give spoken samples and --spotter dtw",
    )
    return {name: Ears(recogniser, first("aligners", name), taggers[name]) for name in languages}
