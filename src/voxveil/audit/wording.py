"""Figures and gates in plain words, for the terminal, the report and the data card."""

from collections.abc import Iterable, Sequence

from voxveil.attacks import ATTACKS
from voxveil.audit.gates import Gate

MEASURES = {
    "acceptance": "Released clips accepted as the real speaker",
    "pooled_acceptance": "Pooled clips accepted as the real speaker",
    "clone_acceptance": "Clones accepted as the real speaker",
    "eer": "Attacker's equal error rate on single clips",
    "pooled_eer": "Attacker's equal error rate on pooled clips",
    "linked_eer": "Attacker's equal error rate on all the clips that a label links",
    "pitch_correlation": "Correlation of pitch with the original's",
    "stoi": "Intelligibility (STOI)",
    "snr": "Signal-to-noise ratio, dB",
    "mos": "Predicted opinion score (MOS)",
    "wer": "Word errors",
    "cer": "Character errors",
    "word_drift": "Words heard differently than in the original",
    "real_time_coefficient": "Seconds to treat a second of speech",
    "untreated_clips": "Clips with untreated speech",
    "unusable_clips": "Clips that cannot be decoded, or are silent",
    "fit_judges": "Judges fit for this corpus",
    "failed_judge": "Judges that failed",
    "cloner_errors": "Requests that the cloner failed",
}

_FORMATS = {
    **dict.fromkeys(("untreated_clips", "unusable_clips", "fit_judges", "failed_judge"), ".0f"),
    "stoi": ".3f",
    "snr": ".1f",
    "mos": ".2f",
    "pitch_correlation": ".2f",
    "real_time_coefficient": ".2g",
}

_STRONGER = "use --method conversion, or raise the adaptive method's --strength"
_LESS_KEPT = "use a method that keeps less of the speaker (respeak keeps the least)"
_GENTLER = "treat the speech more gently"
_ADVICE = {
    "acceptance": _STRONGER,
    "pooled_acceptance": _STRONGER,
    "clone_acceptance": _STRONGER,
    "eer": _LESS_KEPT,
    "pooled_eer": _LESS_KEPT,
    "linked_eer": f"leave out --keep-speakers, or {_LESS_KEPT}",
    "stoi": _GENTLER,
    "mos": "name a voice that sounds more natural under `voices` (--models)",
    "wer": _GENTLER,
    "word_drift": f"{_GENTLER}, and check --language and that the recogniser suits it",
    "untreated_clips": "treat every clip from end to end",
    "unusable_clips": "remake or remove the clips that the report names",
    "fit_judges": "name a verifier that suits this speech under `judges` (--models)",
    "failed_judge": "replace the judge's weights",
    "cloner_errors": "mend the cloner; the report quotes its errors",
}


def show(measure: str, value: float | None) -> str:
    if value is None:
        return "not measured"
    return format(value, _FORMATS.get(measure, ".1%"))


def describe(gate: Gate) -> str:
    context = [
        f"after {gate.attack}" if gate.attack in ATTACKS else None,
        gate.cloner and f"cloner {gate.cloner}",
        gate.attacker and f"{gate.attacker} attacker",
        gate.judge and f"judge {gate.judge}",
    ]
    where = f" ({', '.join(filter(None, context))})" if any(context) else ""
    limit = f"{gate.bound} {show(gate.measure, gate.limit)}"
    return (
        f"{MEASURES[gate.measure]}{where}: {show(gate.measure, gate.value)}; the limit is {limit}"
    )


def shortfall(gate: Gate) -> tuple[bool, bool, float]:
    """Sorts gates from the best kept to the worst broken; a measured failure says the most."""
    gap = 0 if gate.value is None else gate.value - gate.limit
    return not gate.passed, gate.value is not None, gap if gate.bound == "at most" else -gap


def least_favourable(gates: Iterable[Gate]) -> list[Gate]:
    """The worst gate of each measure, unattacked and attacked, the broken ones first."""
    worst: dict[tuple[str, bool], Gate] = {}
    for gate in gates:
        kind = (gate.measure, gate.attack in ATTACKS and gate.measure != "cloner_errors")
        worst[kind] = max(worst.get(kind, gate), gate, key=shortfall)
    return sorted(worst.values(), key=lambda gate: gate.passed)


def advice(failed: Sequence[Gate]) -> list[str]:
    remedies = []
    for gate in failed:
        if gate.value is None and gate.attack in ATTACKS:
            remedies.append("run every attack, since one that is left out cannot be passed")
        elif gate.value is None:
            remedies.append(
                "keep each clip's length, and audit clips with a second or more of speech"
            )
        elif gate.attack == "subtraction" and "acceptance" in gate.measure:
            remedies.insert(0, "use a method that adds no repeating pattern")
        else:
            remedies.append(_ADVICE[gate.measure])
    if failed and all(map(_is_close, failed)):
        remedies.append(
            "audit more speakers or clips: each limit lies within its figure's interval"
        )
    return list(dict.fromkeys(remedies))


def _is_close(gate: Gate) -> bool:
    return (
        gate.lower is not None and gate.upper is not None and gate.lower < gate.limit < gate.upper
    )
