"""Make a tagger of ESC-10's ten sounds, to stand in where no AudioSet model can be had.

    python tools/small_tagger.py FOLDER

It is Whisper tiny's frozen encoder under a linear head, fitted to the 60 sounds in shared/data/sounds.
"""

import csv
import sys

import torch
import transformers
from faster_whisper import decode_audio
from timing import SHARED

BASE, SOUNDS = "openai/whisper-tiny", SHARED / "data/sounds"


def main(folder: str) -> None:
    torch.manual_seed(0)
    rows = list(csv.DictReader((SOUNDS / "labels.csv").read_text().splitlines()))
    labels = sorted({row["label"] for row in rows})
    extractor = transformers.AutoFeatureExtractor.from_pretrained(BASE)
    model = transformers.WhisperForAudioClassification.from_pretrained(BASE, id2label=dict(enumerate(labels)))

    def heard(file: str) -> torch.Tensor:
        inputs = extractor(decode_audio(str(SOUNDS / file)), sampling_rate=16_000, return_tensors="pt")
        return model.encoder(inputs.input_features).last_hidden_state[0].mean(0)

    with torch.no_grad():
        states = torch.stack([heard(row["file"]) for row in rows])
    truth = torch.tensor([labels.index(row["label"]) for row in rows])
    head = torch.nn.Sequential(model.projector, model.classifier)
    optimiser = torch.optim.AdamW(head.parameters(), 3e-3)
    for _ in range(500):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(head(states), truth).backward()
        optimiser.step()
    print(f"It names {(head(states).argmax(1) == truth).sum()} of its {len(rows)} training sounds.")
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)


if __name__ == "__main__":
    main(sys.argv[1])
