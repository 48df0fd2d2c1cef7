"""The private report of one audit, as a single HTML page."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from voxveil.attacks import ATTACKS, CLEAN, MATCHED_NOISE, NOISE, UNATTACKED
from voxveil.audio.encoding import encode
from voxveil.audit import audio_store
from voxveil.audit.figures import EVERYONE
from voxveil.audit.gates import ATTACKERS, is_informative
from voxveil.audit.privacy import ENROLLED_EER, Standing
from voxveil.audit.report import charts
from voxveil.audit.report.page import data_uri, render
from voxveil.audit.verdict import Verdict

_WORST_SPEAKERS = 8
_EXAMPLES = 2

LABELS = {
    CLEAN: "Control: clean speech",
    NOISE: "Control: noise as strong",
    MATCHED_NOISE: "Control: noise of the same STOI",
    UNATTACKED: "Released",
    **{name: f"After {name}" for name in ATTACKS},
}


def render_report(verdict: Verdict, work: Path) -> str:
    evidence, figures = verdict.evidence, verdict.figures
    heard = [standing for standing in verdict.standings if standing.thresholds]
    judges = [standing.name for standing in heard if standing.judge and standing.fit]
    attacks = figures.find("acceptance")
    strongest = max(
        (row for row in attacks if row.judge in judges and row.attack in ATTACKS),
        key=lambda row: row.value or 0,
        default=None,
    )
    shown = [CLEAN, UNATTACKED, *([strongest.attack] if strongest else [])]
    speakers = _speakers(verdict, judges)
    errors = (clone.error for clones in evidence.clones.values() for clone in clones)
    sizes = {
        row.measure.rpartition("_")[2] for row in figures.rows if "identification" in row.measure
    }
    return render(
        "report.html",
        verdict=verdict,
        summary=verdict.summary(),
        figures=figures,
        evidence=evidence,
        heard=heard,
        labels={name: label for name, label in LABELS.items() if name in evidence.audio},
        attacks=ATTACKS,
        attackers=ATTACKERS,
        candidates=sorted(sizes, key=int),
        groups=list(dict.fromkeys(row.group for row in figures.rows if row.group != EVERYONE)),
        is_informative=is_informative,
        cloner_errors=Counter(filter(None, errors)).most_common(5),
        distributions={s.name: _distribution(verdict, s, shown) for s in heard},
        pooling=_pooling(verdict),
        trade_off=_trade_off(verdict, speakers),
        worst_speakers=speakers[:_WORST_SPEAKERS],
        examples=[_example(verdict, row["id"], shown, work) for row in speakers[:_EXAMPLES]],
    )


def _speakers(verdict: Verdict, judges: list[str]) -> list[dict[str, Any]]:
    """Each speaker's figures by their least favourable judge, the least protected first."""
    values: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row in verdict.figures.by_speaker:
        if row.value is not None and (row.judge in judges or row.measure in ("stoi", "wer")):
            condition = "attacked" if row.attack in ATTACKS else row.attack
            values[row.speaker_id, row.measure, condition].append(row.value)
    columns = {
        "released": ("acceptance", UNATTACKED),
        "attacked": ("acceptance", "attacked"),
        "cloned": ("clone_acceptance", "attacked"),
        "noise": ("acceptance", NOISE),
        "stoi": ("stoi", UNATTACKED),
        "noise_stoi": ("stoi", NOISE),
        "wer": ("wer", UNATTACKED),
    }
    rows: list[dict[str, Any]] = [
        {"id": speaker}
        | {name: max(values[speaker, *of], default=None) for name, of in columns.items()}
        for speaker in verdict.evidence.speaker_ids
    ]
    return sorted(
        rows, key=lambda row: [-(row[name] or 0) for name in ("released", "attacked", "cloned")]
    )


def _trade_off(verdict: Verdict, speakers: list[dict[str, Any]]) -> str:
    series = {
        label: [(row[x], row[y], "") for row in speakers if None not in (row[x], row[y])]
        for label, x, y in (
            ("released", "stoi", "released"),
            ("after the worst attack", "stoi", "attacked"),
            ("control: noise as strong", "noise_stoi", "noise"),
        )
    }
    limits = verdict.evidence.settings.gates
    return charts.privacy_against_utility(series, limits.min_stoi, limits.max_acceptance)


def _pooling(verdict: Verdict) -> str | None:
    evidence, series = verdict.evidence, defaultdict(list)
    for row in verdict.figures.rows:
        if row.measure.startswith(ENROLLED_EER) and row.value is not None:
            seconds = int(row.measure.removeprefix(ENROLLED_EER)) * evidence.heard_seconds
            series[str(row.judge)].append((seconds, row.value))
    limit = evidence.settings.gates.min_pooled_eer
    return charts.eer_against_seconds(series, limit) if series else None


def _distribution(verdict: Verdict, standing: Standing, conditions: list[str]) -> str:
    assert standing.thresholds
    evidence = verdict.evidence
    is_own = evidence.owners[evidence.is_attacked, None] == np.arange(len(evidence.speaker_ids))
    tables = (own for own in verdict.scores if own.judge == standing.name and not own.cloner)
    scores = {table.condition: table.scores for table in tables}
    series = {"Other speakers, clean": scores[CLEAN][~is_own]}
    series |= {LABELS[condition]: scores[condition][is_own] for condition in conditions}
    return charts.score_distributions(series, standing.thresholds.strict)


def _example(verdict: Verdict, speaker: str, conditions: list[str], work: Path) -> dict[str, Any]:
    evidence = verdict.evidence
    index, clip = next(
        (i, part.clip)
        for i, part in enumerate(evidence.attacked_parts)
        if part.clip.speaker_id == speaker
    )
    names = {LABELS[c]: evidence.only_attacked(c)[index] for c in conditions}
    for cloner in evidence.models.cloners[:1]:
        for condition, source in ((CLEAN, "clean"), (UNATTACKED, "released")):
            if audio := evidence.clones[cloner.name, condition][index].audio:
                names[f"Clone of the {source} clip"] = audio
    clips = {label: audio_store.load(work, name) for label, name in names.items()}
    return {
        "clip": clip,
        "heard": {
            row.attack: row.heard
            for row in evidence.utility
            if row.utterance_id == clip.utterance_id
        },
        "picture": charts.waveforms_and_spectrograms(
            {LABELS[c]: clips[LABELS[c]] for c in conditions}
        ),
        "audio": {
            label: data_uri("audio/flac", encode(sound, "flac")) for label, sound in clips.items()
        },
    }
