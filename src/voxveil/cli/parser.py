"""The commands and their flags. Values are checked by the settings, as Python's are."""

import argparse
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"voxveil {version('voxveil')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="voxveil",
        description="Release speech corpora without handing out their speakers' voices.",
        epilog="Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 a gate refused it.",
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="print the version"
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    command = functools.partial(_add_command, commands)

    demo = command("demo", "protect and audit a small synthetic corpus, with the compact models")
    demo.add_argument("out", metavar="OUT", nargs="?", default="voxveil-demo", help="a new folder")
    _add_workers(demo)

    ingest = command("ingest", "list and decode a corpus into a manifest")
    _add_corpus(ingest, work_required=True)

    train = command("train", "train a perturbation for each speaker")
    _add_corpus(train, work_required=True)
    _add_protection(train)

    protect = command("protect", "publish a copy of a corpus that is protected against cloning")
    _add_release(protect)
    _add_protection(protect)
    _add_audit(protect)

    sanitize = command("sanitize", "publish a copy of a corpus that hides who speaks")
    _add_release(sanitize)
    _add_keep_speakers(
        sanitize, "keep a pseudonymous label for each speaker; the audit pools by it"
    )
    _add_sanitizing(sanitize)
    _add_keywords(sanitize)
    _add_audit(sanitize)

    evaluate = command("evaluate", "audit a release, or any tool's output with the same file names")
    _add_corpus(evaluate, work_required=True)
    evaluate.add_argument("processed", metavar="PROCESSED", help="the folder of treated audio")
    evaluate.add_argument(
        "--goal",
        help="whose gates: protect or sanitize (default: a release's own, or protect)",
    )
    _add_keep_speakers(evaluate, "with --goal sanitize: labels will link each speaker's clips")
    _add_models(evaluate)
    _add_audit(evaluate)

    restore = command("restore", "put the real words back into transcripts of a sanitized release")
    add = restore.add_argument
    add(
        "transcripts",
        metavar="TRANSCRIPTS",
        help="a table, lines of a clip's name and its text, a folder of .txt, or one clip's text",
    )
    add("--work", metavar="W", required=True, help="the release's work folder")
    add("--output", metavar="FILE", help="a new file for the result (default: print it)")

    _add_withdraw(command("withdraw", "take speakers or clips out of a release, for good"))

    verify = command("verify", "check a release's checksums, tables and counts; it needs no key")
    verify.add_argument("out", metavar="OUT", help="the release")
    _add_workers(verify)

    _add_praka(
        commands.add_parser("praka", help="count privately which words users hold sensitive")
    )

    run = command("run", "run the job or the experiment that a recipe describes")
    run.add_argument("recipe", metavar="RECIPE", help="a YAML file; options here override its own")
    run.add_argument("--key", metavar="FILE", help="a secret of 64 hex digits")
    run.add_argument("--dry-run", action="store_true", default=None, help="change nothing")
    _add_engines(run)

    models = command("models", "list or download the models")
    models.add_argument("action", choices=["list", "download"])
    _add_models(models)
    return parser


def parse(argv: Sequence[str] | None) -> dict[str, Any]:
    """Beam's own options are those that voxveil does not know, once a runner is named."""
    parser = build_parser()
    known, rest = parser.parse_known_args(argv)
    options = vars(known)
    if (
        rest
        and (options.get("runner") or "local").lower() == "local"
        and not options.get("dask_address")
    ):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    # Beam spells its options with underscores, so this is one of voxveil's, misspelt.
    if slips := [word for word in rest if re.match(r"--\w*-", word)]:
        parser.error(f"unrecognized arguments: {' '.join(slips)}")
    return options | {"beam_options": rest or None}


def _add_command(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    added.add_argument("--json", action="store_true", help="print the result as JSON")
    added.add_argument("--quiet", action="store_true", help="show no progress")
    added.add_argument("--debug", action="store_true", help="show an error's traceback")
    added.add_argument("--log-format", choices=["plain", "json"], help="of what goes to stderr")
    return added


def _add_withdraw(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("out", metavar="OUT", help="the release")
    for kind in ("speaker", "clip"):
        meaning = f"a {kind}'s id in the corpus or in a release; it may be given again"
        add(f"--{kind}", metavar="ID", action="append", help=meaning)
    add("--withdrawals", metavar="FILE", help="a list of them")
    add("--work", metavar="W", help="the release's work folder (default: OUT.work)")
    add("--key", metavar="FILE", help="if the work folder was given one")


def _add_praka(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", metavar="STEP", required=True)

    add = _add_command(steps, "report", "randomise each user's keywords into a report").add_argument
    add("keywords", metavar="KEYWORDS", help="a table of user_id and keyword")
    add("reports", metavar="REPORTS", help="a folder for the reports")
    add("--vocabulary", metavar="FILE", required=True, help="the public list of words")
    add("--work", metavar="W", required=True, help="the private folder that keeps first answers")
    add("--key", metavar="FILE", help="if W is a job's work folder that was given one")
    add("--p", metavar="P", help="the paper's p, between 0 and 1: more is more private")
    add("--epsilon", metavar="X", help="per word, in place of --p")
    add("--bits", metavar="N", help="per word: 1 (the default), or the paper's 2")

    aggregate = _add_command(steps, "aggregate", "estimate how many users chose each word")
    add = aggregate.add_argument
    add("reports", metavar="REPORTS", help="a folder of reports, or one file")
    add("estimates", metavar="ESTIMATES.parquet", help="the result; its chart goes beside it")
    add("--vocabulary", metavar="FILE", help="count only reports on it (default: the commonest)")
    add("--p", metavar="P", help="count only reports with it (default: the commonest)")
    add("--epsilon", metavar="X", help="in place of --p")
    add("--estimator", metavar="NAME", help="best (the default), or paper, for two-bit reports")
    _add_engines(aggregate)

    add = _add_command(steps, "safewords", "choose safewords that few hold sensitive").add_argument
    add("estimates", metavar="ESTIMATES.parquet", help="from `praka aggregate`")
    add("safewords", metavar="SAFEWORDS", help="a CSV file, for `sanitize --safewords`")
    add("--candidates", metavar="FILE", help="to choose from (default: the built-in safewords)")
    add("--max-share", metavar="SHARE", help="of users, who may hold one sensitive (default: 0.01)")


def _add_keywords(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("words to take out").add_argument
    add("--keywords", metavar="FILE", help="one on each line, or a table with speaker_id too")
    add("--redact", metavar="KINDS", help="any of names,places,organisations,numbers")
    add("--replacement", metavar="KIND", help="safeword (the default), silence or tone")
    add("--safewords", metavar="FILE", help="in place of the built-in ones")
    add("--spotter", metavar="NAME", help="all (the default), or dtw, by spoken samples alone")


def _add_corpus(parser: argparse.ArgumentParser, *, work_required: bool) -> None:
    add = parser.add_argument
    add(
        "corpus",
        metavar="CORPUS",
        help="LibriSpeech, a Common Voice locale, AISHELL, a Kaldi directory, a table of clips, "
        "a folder per speaker, or one audio file",
    )
    default = "" if work_required else " (default: OUT.work)"
    add("--work", metavar="W", required=work_required, help=f"the private work folder{default}")
    add("--key", metavar="FILE", help="a secret of 64 hex digits (default: made and kept in W)")
    add(
        "--layout",
        help="librispeech, common_voice, spontaneous_speech, aishell, kaldi, table, folders "
        "or file",
    )
    add("--language", metavar="TAG", help="where the layout does not give it (default: en)")
    add("--withdrawals", metavar="FILE", help="speakers and clips to keep out, from now on")
    add(
        "--max-dropped",
        metavar="SHARE",
        help="stop rather than drop more clips, or remove more published ones "
        "(default: 0.05; ingest and evaluate, 1)",
    )
    _add_engines(parser)


def _add_engines(parser: argparse.ArgumentParser) -> None:
    _add_workers(parser)
    add = parser.add_argument_group("clusters").add_argument
    add("--ray-address", metavar="URL", help="train there: http://HEAD:8265, HOST:PORT or auto")
    add("--dask-address", metavar="URL", help="run Beam's pipelines on this Dask scheduler")
    add("--runner", metavar="NAME", help="local, dask, or any of Beam's, with its --own_options")


def _add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workers", metavar="N", help="processes to use (default: one per core)")


def _add_models(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", help="standard (the default), compact, or a models file")


def _add_release(parser: argparse.ArgumentParser) -> None:
    _add_corpus(parser, work_required=False)
    parser.add_argument("out", metavar="OUT", help="the release: a new folder, or an earlier one")
    parser.add_argument("--skip-audit", action="store_true", help="publish marked as unaudited")
    parser.add_argument(
        "--replace", action="store_true", help="let published audio change or leave"
    )
    add = parser.add_argument
    add("--dry-run", action="store_true", help="say what would be done, and change nothing")
    add("--keep-columns", metavar="NAMES", help="metadata to release, as in age,gender")
    add("--licence", "--license", metavar="TEXT", help="the source's, for the data card")
    add("--credit", metavar="TEXT", help="who made the source, for the data card")


def _add_keep_speakers(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("--keep-speakers", action="store_true", help=meaning)


def _add_use_transcripts(add_argument: Callable[..., object]) -> None:
    add_argument(
        "--use-transcripts",
        action=argparse.BooleanOptionalAction,
        help="where there are any (default: yes)",
    )


def _add_sanitizing(parser: argparse.ArgumentParser) -> None:
    _add_models(parser)
    parser.add_argument("--method", help="resynthesis (the default), respeak, voicemask or mcadams")
    add = parser.add_argument_group("settings of resynthesis and respeak").add_argument
    _add_use_transcripts(add)
    add(
        "--keep-timing",
        action="store_true",
        default=None,
        help="resynthesis keeps lengths and word times, and so the speaker's rhythm",
    )
    add("--converter-minutes", metavar="N", help="of training speech for that (default: 20)")
    add = parser.add_argument_group("settings of voicemask").add_argument
    add("--warp", metavar="KIND", help="compound, bilinear or quadratic (default: compound)")
    add("--direction", metavar="WAY", help="by-sex, up, down or random (default: by-sex)")
    add("--min-distortion", metavar="X", help="of the warps drawn (default: 0.32)")
    add("--max-distortion", metavar="X", help="of the warps drawn (default: 0.4)")
    add("--alpha", metavar="X", help="a fixed size for --warp bilinear, in place of a drawn one")
    add("--segment-seconds", metavar="X", help="draw again between words, about this often")
    add = parser.add_argument_group("settings of mcadams").add_argument
    add("--min-coefficient", metavar="X", help="of those drawn (default: 0.5)")
    add("--max-coefficient", metavar="X", help="of those drawn (default: 0.9)")


def _add_protection(parser: argparse.ArgumentParser) -> None:
    _add_models(parser)
    add = parser.add_argument
    add("--method", help="adaptive (the default), conversion or enkidu")
    add(
        "--strength",
        metavar="X",
        help="of adaptive: more protects more, and sounds worse (default: 1)",
    )
    add("--steps", metavar="N", help="of training per speaker (default: 50; for enkidu, 40)")
    add("--train-ratio", metavar="SHARE", help="of a speaker's clips to train on (default: 0.7)")
    _add_use_transcripts(parser.add_argument_group("settings of conversion").add_argument)
    add = parser.add_argument_group("settings of enkidu").add_argument
    add("--noise-level", metavar="X", help="strength, relative to each clip's level (default: 0.4)")
    add("--frame-length", metavar="N", help="frames of 32 ms in the patch (default: 120)")
    add("--mask-ratio", metavar="SHARE", help="of tiles left out in training (default: 0.3)")
    add("--perception-weight", metavar="X", help="of the loss on noise power (default: 0.1)")


def _add_audit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the audit's sample").add_argument
    add("--audit-speakers", metavar="N", help="speakers to attack (default: 40)")
    add("--audit-clips", metavar="N", help="of each, to attack and clone (default: 3)")
    add("--pooled-clips", metavar="N", help="of each, for an attacker to pool (default: 12)")
