"""Times the sequence models beside their peers. Run one task at a time, when idle."""

import argparse
import functools
import statistics
import subprocess
import time
import timeit
from pathlib import Path

import corpora
import keras
import numpy as np
from timing import measure

import kerakit as kk

SEED = 1000


def random_words(count, lengths):
    rng = np.random.default_rng(SEED)
    sizes = rng.choice(lengths, count)
    text = rng.integers(97, 123, sizes.sum(), np.uint8).tobytes().decode()
    return [
        text[end - size : end] for end, size in zip(sizes.cumsum(), sizes, strict=True)
    ]


def in_turns(calls, rounds):
    """Returns each call's median time, after one that compiles it."""
    times = [
        [timeit.timeit(c, number=1) for c in calls.values()] for _ in range(rounds + 1)
    ]
    return dict(
        zip(calls, map(statistics.median, zip(*times[1:], strict=True)), strict=True)
    )


def french(options):
    print("yoyodyne", flush=True)
    if options.yoyodyne:
        script = Path(__file__).with_name("yoyodyne_french.py")
        subprocess.run([options.yoyodyne, script, options.data], check=True)
    print("kerakit")
    x, y = corpora.g2p(options.data, "fre", "train")
    model, start = kk.Seq2Seq(seed=SEED), time.perf_counter()
    history = model.fit(
        x,
        y,
        validation_data=corpora.g2p(options.data, "fre", "dev"),
        callbacks=[kk.callbacks.StopAt("val_exact_match", 0.91)],
        verbose=0,
    ).history["val_exact_match"]
    seconds = time.perf_counter() - start
    print(
        f"  {1 - max(history):.2%} dev error in {seconds:.0f} s, {len(history)} epochs"
    )
    for search in (kk.Greedy(), kk.Beam(5)):
        first, *rest = timeit.repeat(
            lambda s=search: model.predict(x, search=s), number=1
        )
        warm = len(x) / statistics.median(rest)
        print(f"  {search}: {warm:,.0f} words/s; {len(x) / first:,.0f} on a first call")


def greedy(options):
    """From strings to strings for kerakit, and from ids to ids for PyTorch."""
    import torch
    from torch_sequences import EncoderDecoder

    words = random_words(256, [12])
    model = kk.Seq2Seq(units=128, num_layers=1, seed=SEED)
    model.adapt(words, words)
    model.network.head.bias.assign(np.r_[-99, np.zeros(27)])  # It never ends early.
    peer = EncoderDecoder(28, 128, 1, attends=True)
    for rows in (1, 256):
        x = words[:rows]
        ids = torch.tensor(model.encode(x)["source"][:, :12]).long()
        calls = {
            "kerakit": lambda x=x: model.decode(x, max_length=11),
            "PyTorch": lambda ids=ids: peer.greedy(ids, 12),
        }
        # Each leaves threads spinning for a while, so they take turns in bursts.
        bursts = {k: lambda c=c: timeit.timeit(c, number=20) for k, c in calls.items()}
        for name, seconds in in_turns(bursts, 9).items():
            print(f"  {rows} rows, {name}: {seconds / 20 * 1000:.2f} ms")


def training(options):
    """Two LSTM layers of 64 on each side, without attention, in batches of 32."""
    import torch
    from torch_sequences import EncoderDecoder, update

    words = random_words(6400, range(4, 21))
    model = kk.Seq2Seq(64, 2, attention=None, bidirectional=False, dropout=0, seed=SEED)
    model.adapt(words, words)
    x, y = model.encode(words, words)
    source, previous, mask, y = (a[:, :21] for a in (*x.values(), y))

    def stock(**options):
        inputs = [keras.Input((21,), dtype="int32") for _ in range(2)]
        read, written = (keras.layers.Embedding(28, 64)(each) for each in inputs)
        for _ in range(2):
            read, *state = keras.layers.LSTM(
                64, return_sequences=True, return_state=True
            )(read, mask=keras.ops.not_equal(inputs[0], 0))
            written = keras.layers.LSTM(64, return_sequences=True)(written, state)
        net = keras.Model(inputs, keras.layers.Dense(28)(written))
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        net.compile(keras.optimizers.Adam(global_clipnorm=1.0), loss, **options)
        return lambda: net.fit([source, previous], y, 32, sample_weight=mask, verbose=0)

    peer = EncoderDecoder(28, 64, 2, attends=False)
    optimizer = torch.optim.Adam(peer.parameters(), fused=True)
    tensors = [
        torch.tensor(a).long() for a in (source, previous, np.where(mask, y, -100))
    ]

    def torch_epoch():
        for rows in torch.randperm(len(words)).split(32):
            *inputs, targets = (tensor[rows] for tensor in tensors)
            update(peer, optimizer, inputs, targets)

    # By default XLA comes on for a shape that has 1,000 steps, as in a long fit.
    with_xla = keras.models.clone_model(model)
    with_xla.compile(jit_compile=True)
    calls = {
        "kerakit": lambda: model.fit(words, words, 32, 1, verbose=0),
        "kerakit with XLA": lambda: with_xla.fit(words, words, 32, 1, verbose=0),
        "stock Keras": stock(),
        "Keras with XLA": stock(jit_compile=True, steps_per_execution=25),
        "PyTorch": torch_epoch,
    }
    firsts = {name: timeit.timeit(call, number=1) for name, call in calls.items()}
    for name, seconds in in_turns(calls, 2).items():
        print(
            f"  {name}: {len(words) / seconds:,.0f} rows/s; "
            f"first epoch {firsts[name]:.1f} s"
        )


def million(options):
    """One epoch of a small network, on short rows and one of 8,000 tokens."""
    for count in (100_000, 1_000_000):
        x = [*random_words(count - 1, range(4, 13)), *random_words(1, [8000])]
        model = kk.Seq2Seq(32, 1, 16, seed=SEED)
        measure(
            f"fit on {count:,}", lambda m=model, x=x: m.fit(x, x, 256, 1, verbose=0)
        )
        measure(f"predict {count:,}", lambda m=model, x=x: m.predict(x))


def text(options):
    """The PyTorch script has our network and batches, and AdamW on a cosine."""
    import torch
    from torch_sequences import CharacterModel, update

    text, held_out = corpora.shakespeare(options.data)
    one_pass = len(text) // (16 * 96)
    for updates in (one_pass // 2, one_pass):
        model = kk.LanguageModel(seed=SEED)
        budget = {"epochs": 10, "steps_per_epoch": updates // 10, "verbose": 0}
        fit = functools.partial(model.fit, [text], **budget)
        measure(f"kerakit, {updates} updates", fit)
        print(f"  {-model.log_prob([held_out])[0] / len(held_out):.3f} nats")

    ids, held_ids = (
        torch.tensor(model.codec.outputs.find(t)).long() for t in (text, held_out)
    )
    windows = ids.unfold(0, 97, 96)

    def train(peer, passes):
        optimizer = torch.optim.AdamW(
            peer.parameters(), options.rate, (0.9, 0.98), weight_decay=0.1, fused=True
        )
        orders = [torch.randperm(len(windows)) for _ in range(passes)]
        batches = torch.cat(orders).split(16)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
        for rows in batches:
            update(peer, optimizer, [windows[rows, :-1]], windows[rows, 1:])
            schedule.step()

    for passes in options.passes:
        torch.manual_seed(SEED)
        peer = CharacterModel(len(model.codec.outputs), model.units, model.dropout)
        measure(f"PyTorch, {passes} passes", functools.partial(train, peer, passes))
        with torch.inference_mode():
            logits = peer.eval()(held_ids[None, :-1])[0]
            loss = torch.nn.functional.cross_entropy(logits, held_ids[1:])
        print(f"  {loss:.3f} nats", flush=True)
    for rows in (1, 64):
        calls = {
            "kerakit": lambda n=rows: model.generate([""] * n, 1000, kk.Sample(seed=0)),
            "PyTorch": lambda n=rows: peer.sample(n, 1000),
        }
        for name, seconds in in_turns(calls, 3).items():
            print(f"  {rows} rows, {name}: {rows * 1000 / seconds:,.0f} characters/s")


def large_text(options):
    text = corpora.shakespeare(options.data)[0] * 100
    model = kk.LanguageModel(seed=SEED)
    settings = {"epochs": 2, "steps_per_epoch": 100, "verbose": 0}
    measure(f"200 updates on {len(text):,}", lambda: model.fit([text], **settings))


def main():
    tasks = {
        t.__name__: t for t in (french, greedy, training, million, text, large_text)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--data", type=Path, help="holds g2p/ and tinyshakespeare/")
    parser.add_argument("--yoyodyne", type=Path, help="a Python that has yoyodyne")
    parser.add_argument("--rate", type=float, default=0.01, help="PyTorch's, on text")
    parser.add_argument("--passes", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    tasks[options.task](options)


if __name__ == "__main__":
    main()
