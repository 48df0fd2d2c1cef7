"""A result as data, and as a few lines of text."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxveil.praka.reporting import Reported
    from voxveil.praka.safewords import SafewordsChosen
    from voxveil.recipes import Experiment
    from voxveil.release.verifying import Verified
    from voxveil.workflow import Forecast, Summary
    from voxveil.workflow.aggregating import Aggregated
    from voxveil.workflow.restoring import Restored
    from voxveil.workflow.withdrawing import ClearedRelease, Withdrawn


def present(result: Any) -> tuple[dict[str, Any], str]:
    return dataclasses.asdict(result), "\n".join(_LINES[type(result).__name__](result))


def _length(hours: float) -> str:
    return f"{hours:.1f} h" if hours >= 1 else f"{hours * 60:.1f} min"


def _job(summary: "Summary") -> list[str]:
    length = _length(summary.hours)
    kept = f"{summary.found - summary.dropped - summary.withdrawn} of {summary.found} clips"
    speakers = f"{summary.speakers} speaker{'s' if summary.speakers > 1 else ''}"
    lines = [
        f"Released {kept} to {summary.out}" if summary.released else f"Usable: {kept}",
        f"  {speakers}, {length}, layout {summary.layout}, language {', '.join(summary.languages)}",
    ]
    table = summary.work / ("ledger" if summary.released else "manifest")
    lines += [f"  Dropped {count}: {reason}" for reason, count in summary.drop_reasons.items()]
    if summary.dropped:
        lines.append(f"  Each dropped clip is listed in {table}")
    if summary.unchanged:
        lines.append("  Nothing has changed since the last run, so nothing was done")
    if summary.released:
        lines.append(f"  Published clips that left the release: {summary.removed}")
    if summary.withdrawn:
        lines.append(f"  Withdrawn: {summary.withdrawn}")
    if summary.words_replaced is not None:
        lines.append(f"  Keywords replaced: {summary.words_replaced}")
    if summary.newly_trained:
        lines.append(f"  Speakers newly trained: {summary.newly_trained}")
    if (similarity := summary.held_out_similarity) is not None:
        lines.append(
            f"  Surrogate's cosine, protected to clean, on held-out clips: {similarity:.2f}"
        )
    lines.append(f"  Keep private, and back up: {summary.work}")
    return lines + [f"Warning: {warning}" for warning in summary.warnings]


def _audit(summary: "Summary") -> list[str]:
    if not (audit := summary.audit):
        return []
    sample = audit["sample"]
    return [
        f"Audit {'PASSED' if audit['passed'] else 'FAILED'}, on {sample['attacked_clips']} clips "
        f"of {sample['speakers']} speakers. The least favourable judge and attack:",
        *(f"  {'ok  ' if row['passed'] else 'FAIL'} {row['text']}" for row in audit["headline"]),
        *(f"  Note: {note}" for note in audit["notes"]),
        f"  Report: {summary.report}",
    ]


def _forecast(plan: "Forecast") -> list[str]:
    counts = {
        "Withdrawn": plan.withdrawn,
        "Known to be dropped": plan.known_to_drop,
        "Clips to decode": plan.to_decode,
        "Speakers to train": plan.to_train,
        f"Clips to treat ({_length(plan.hours_to_treat)} of speech)": plan.to_treat,
        "Speakers to audit": plan.to_audit,
        "Clips that would leave the release": plan.to_remove,
        "Published clips that would change, which takes --replace": plan.to_replace,
    }
    return [
        f"Dry run for {plan.out}: {plan.found} clips found, layout {plan.layout}",
        *(f"  {what}: {count}" for what, count in counts.items() if count or "treat" in what),
        f"  It would take roughly {_length(plan.seconds / 3600)}. Nothing was changed.",
    ]


def _withdrawn(result: "Withdrawn") -> list[str]:
    lines = []
    releases: list[Withdrawn | ClearedRelease] = [result, *result.other_releases]
    for release in releases:
        lines.append(
            f"Took {release.removed} clips out of {release.out}; {release.remaining} remain"
        )
        if release.muted:
            lines.append(f"  Muted the overlap in {release.muted} clips of other speakers")
    lines += [f"NOT CLEARED: {release.out}" for release in result.unreachable_releases]
    if not result.all_releases_recorded:
        lines.append(
            "  This work folder published with voxveil 0.4.0 or earlier, which did not record its "
            "releases. Run this on each one that is not named above"
        )
    return [
        *lines,
        f"  They stay out of later runs through this list. Back it up: {result.withdrawals}",
        "  Ask those who hold a copy to delete these, and their transcripts:"
        if result.released_paths
        else "  None of them was ever published.",
        *result.released_paths,
    ]


def _verified(result: "Verified") -> list[str]:
    return [
        f"Verified {result.out}: {result.clips} clips, {_length(result.hours)}",
        f"  Method {result.method}, {'audited' if result.audited else 'UNAUDITED'}",
        f"  To be sure of its origin, ask the publisher for the SHA-256 of SHA256SUMS. Here it is "
        f"{result.checksums_sha256}",
    ]


def _experiment(experiment: "Experiment") -> list[str]:
    verdicts = [
        f"{'passed ' if trial.passed else 'refused'}  {trial.name}" for trial in experiment.trials
    ]
    return [*verdicts, f"Nothing was published. The comparison: {experiment.report}"]


def _restored(result: "Restored") -> list[str]:
    if result.content is not None:
        return [result.content]
    return [f"Put back {result.restored} words in {len(result.texts)} transcripts: {result.output}"]


def _reported(result: "Reported") -> list[str]:
    return [
        f"Wrote {result.users:,} reports on {result.words:,} words to {result.reports}",
        f"  Epsilon per word: {result.epsilon_per_word:.3g} (p {result.p:g}, {result.bits}-bit)",
        f"  Epsilon per user: {result.epsilon_per_user:,.1f} between lists of up to "
        f"{result.most_keywords} keywords, and {result.epsilon_for_any_list:,.1f} between any two",
        f"  Keywords outside the vocabulary, which are not reported: {result.outside_vocabulary:,}",
        f"  Keep private, back up, and use for every rerun: {result.work}",
    ]


def _aggregated(result: "Aggregated") -> list[str]:
    return [
        f"Counted {result.reports:,} reports on {result.words:,} words into {result.estimates}",
        f"  Each estimate is within {result.margin:,.1f} users, 95% of the time",
        f"  Epsilon per word: {result.epsilon_per_word:.3g} (p {result.p:g}, {result.bits}-bit)",
        *(
            f"  Refused, {reason}: {files:,} files, {result.refused_reports[reason]:,} reports"
            for reason, files in result.refused_files.items()
        ),
        f"  Chart: {result.chart}",
    ]


def _safewords(result: "SafewordsChosen") -> list[str]:
    return [
        f"Wrote {result.kept} safewords to {result.safewords}",
        f"  Left out, as they may be commonly sensitive: {result.left_out}"
        + (" (too few users to tell)" if result.too_few_users else ""),
        f"  Kept, though the vocabulary does not have them: {result.not_surveyed}",
    ]


# By the name of a result's class, which need not be imported then.
_LINES: dict[str, Callable[[Any], list[str]]] = {
    "Summary": lambda summary: _job(summary) + _audit(summary),
    "Forecast": _forecast,
    "Withdrawn": _withdrawn,
    "Verified": _verified,
    "Experiment": _experiment,
    "Restored": _restored,
    "Reported": _reported,
    "Aggregated": _aggregated,
    "SafewordsChosen": _safewords,
}
