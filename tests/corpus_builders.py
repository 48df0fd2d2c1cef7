"""Builders of corpora that several test modules of the readers share."""

from builders import write_clip, write_text


def build_spontaneous_speech(root):
    """Build three transcribed clips, and a fourth that is reported for personal information."""
    names = [f"spontaneous-speech-fr-{index}.mp3" for index in range(4)]
    for index, name in enumerate(names):
        write_clip(root / "audios" / name, seed=index)
    header = "client_id\taudio_id\taudio_file\tprompt\ttranscription\tage\tlanguage\tsplit\n"
    rows = (
        f"PRIVATE{index}\t{index}\t{name}\tPRIVATE\tRéponse {index}\tthirties\tFrench\ttrain\n"
        for index, name in enumerate(names[:3])
    )
    write_text(root / "ss-corpus-fr.tsv", header + "".join(rows))
    write_text(
        root / "ss-reported-audios-fr.tsv",
        f"client_id\taudio_id\taudio_file\treason\nPRIVATE3\t3\t{names[3]}\tpersonal_information\n",
    )
    return root
