"""The PyTorch peers of `sequence_speed.py`, on its fused LSTM."""

import torch
from torch import nn


class EncoderDecoder(nn.Module):
    """The network of `Seq2Seq`, with attention and two directions or with neither."""

    def __init__(self, tokens, units, layers, attends):
        super().__init__()
        self.source, self.target = nn.Embedding(tokens, 64), nn.Embedding(tokens, 64)
        self.encoder = nn.LSTM(
            64, units // (1 + attends), layers, True, True, 0, attends
        )
        self.decoder = nn.LSTM(64, units, layers, batch_first=True)
        self.cell = nn.LSTMCell(64, units)
        self.keys, self.merge = (
            nn.Linear(units, units, False),
            nn.Linear(2 * units, units),
        )
        self.head = nn.Linear(units, tokens)

    def forward(self, source, previous):
        _, state = self.encoder(self.source(source))
        return self.head(self.decoder(self.target(previous), state)[0])

    @torch.inference_mode()
    def greedy(self, source, steps):
        memory, state = self.encoder(self.source(source))
        state = tuple(torch.cat([*part], dim=1) for part in state)
        keys, tokens, outputs = self.keys(memory), torch.zeros_like(source[:, 0]), []
        for _ in range(steps):
            state = self.cell(self.target(tokens), state)
            weights = torch.softmax(keys @ state[0][..., None], dim=1)
            context = (weights.transpose(1, 2) @ memory)[:, 0]
            merged = torch.tanh(self.merge(torch.cat([state[0], context], dim=1)))
            tokens = self.head(merged).argmax(dim=1)
            outputs.append(tokens)
        return torch.stack(outputs, dim=1).tolist()


class CharacterModel(nn.Module):
    """The network of `LanguageModel`."""

    def __init__(self, tokens, units, dropout):
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(tokens, 64), nn.Dropout(dropout)
        self.lstm, self.head = (
            nn.LSTM(64, units, batch_first=True),
            nn.Linear(units, tokens),
        )

    def forward(self, previous):
        return self.head(self.dropout(self.lstm(self.embedding(previous))[0]))

    @torch.inference_mode()
    def sample(self, rows, steps):
        tokens, outputs = torch.zeros(rows, dtype=torch.long), []
        state = (torch.zeros(rows, self.lstm.hidden_size),) * 2
        for _ in range(steps):
            # One step through `nn.LSTM` is slower than through its cell.
            state = torch.lstm_cell(
                self.embedding(tokens), state, *self.lstm.all_weights[0]
            )
            tokens = torch.multinomial(self.head(state[0]).softmax(dim=1), 1)[:, 0]
            outputs.append(tokens)
        return torch.stack(outputs, dim=1).tolist()


def update(model, optimizer, inputs, targets):
    loss = nn.functional.cross_entropy(model(*inputs).flatten(0, 1), targets.flatten())
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
