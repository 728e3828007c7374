"""Times yoyodyne on French, for `sequence_speed.py`. It runs in a venv of its own."""

import logging
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import lightning
import torch
from yoyodyne import data, models, optimizers

MAX_SECONDS = 900


class Clock(lightning.Callback):
    def on_validation_end(self, trainer, model):
        error = 1 - float(trainer.callback_metrics["val_accuracy"])
        self.best = min(error, getattr(self, "best", 1))
        trainer.should_stop |= error <= 0.09


def main(folder, scratch):
    warnings.simplefilter("ignore")
    logging.disable()
    lightning.seed_everything(1000)
    train, dev = (str(folder / "g2p" / f"fre_{part}.tsv") for part in ("train", "dev"))
    start = time.perf_counter()
    words = data.DataModule(
        model_dir=scratch, train=train, val=dev, predict=train, target_sep=" "
    )
    sizes = {"embedding_size": 64, "hidden_size": 64, "layers": 2, "dropout": 0.2}
    model = models.SoftAttentionLSTMModel(
        source_encoder=models.modules.LSTMEncoder(**sizes),
        embedding_size=64,
        decoder_hidden_size=128,
        decoder_dropout=0.2,
        label_smoothing=0.1,
        max_target_length=40,
        optimizer=partial(optimizers.Adam, lr=0.003),
        vocab_size=words.vocab_size,
        target_vocab_size=words.target_vocab_size,
    )
    clock = Clock()
    trainer = lightning.Trainer(
        max_epochs=-1,
        max_time={"seconds": MAX_SECONDS},
        gradient_clip_val=1.0,
        callbacks=[clock],
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    # Worker processes would only slow it down on two cores.
    loaders = [words.train_dataloader(), words.val_dataloader()]
    trainer.fit(
        model, *(in_process(each, shuffle=not i) for i, each in enumerate(loaders))
    )
    seconds = time.perf_counter() - start
    print(
        f"  {clock.best:.2%} dev error in {seconds:.0f} s, "
        f"{trainer.current_epoch} epochs"
    )

    model.eval()
    for width in (1, 5):
        model.beam_width = width
        batches = list(in_process(words.predict_dataloader(), size=256))
        start = time.perf_counter()
        with torch.inference_mode():
            for batch in batches:
                model.predict_step(batch, 0)
        print(f"  width {width}: {3600 / (time.perf_counter() - start):,.0f} words/s")


def in_process(loader, size=32, shuffle=False):
    return torch.utils.data.DataLoader(
        loader.dataset, size, shuffle, collate_fn=loader.collate_fn
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), scratch)
