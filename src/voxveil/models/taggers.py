"""Models that find names, places and organisations in text."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import torch

from voxveil.models.aligners import from_folder

_CLASSES = {"PER": "name", "LOC": "place", "GPE": "place", "ORG": "organisation"}
_LIKELY = 0.3  # below a half: a name left in does more harm than a word taken out
_WINDOW, _OVERLAP = 256, 32


class EntityTagger(torch.nn.Module):
    def load_weights(self, path: Path) -> None:
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        self.network = from_folder(AutoModelForTokenClassification, path)
        self._tokenizer = AutoTokenizer.from_pretrained(path.parent, local_files_only=True)
        labels = [label for _, label in sorted(self.network.config.id2label.items())]
        self._classes = [_CLASSES.get(label.rpartition("-")[2][:3]) for label in labels]
        if not any(self._classes):
            raise ValueError("it has no label for a person, a place or an organisation")

    def classes_of(
        self, text: str, starts: Sequence[int], wanted: Collection[str]
    ) -> list[str | None]:
        """Of the words that begin at those characters, where it is likely one of `wanted`."""
        names = sorted(wanted)
        merge = np.array([[own == name for name in names] for own in self._classes], np.float32)
        odds = np.zeros((len(text), len(names)))
        windows = self._tokenizer(
            text,
            truncation=True,
            max_length=_WINDOW,
            stride=_OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        for tokens, offsets in zip(windows["input_ids"], windows["offset_mapping"], strict=True):
            logits = self.network(torch.tensor([tokens], device=self.network.device)).logits[0]
            chances = logits.softmax(dim=1).cpu().numpy() @ merge
            for (start, stop), own in zip(offsets, chances, strict=True):
                odds[start:stop] = np.maximum(odds[start:stop], own)
        return [names[odds[s].argmax()] if odds[s].sum() > _LIKELY else None for s in starts]
