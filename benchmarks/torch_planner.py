"""The default planner's network as a batched PyTorch loop, with the same weights."""

import numpy as np
import torch
from torch.nn import functional

from kerakit.layers import value_policy
from kerakit.worlds import ACTIONS

INF = float("inf")


class TorchPlanner:
    """Plans greedily on maps of one size."""

    def __init__(self, planner):
        def tensors(layer):
            return [torch.tensor(weight) for weight in layer.get_weights()]

        costs = {"S": 1.0, "D": 1.0} | planner.cell_costs()
        self.unit = min(costs.values())
        self.costs = torch.full((128,), INF)
        for symbol, cost in costs.items():
            self.costs[ord(symbol)] = cost
        self.due = torch.zeros(128, dtype=torch.long)
        self.due[ord("L")], self.due[ord("E")] = 5, 6
        (lstm,) = planner.network.decoder.stack
        (kernel, bias), (recurrent,) = tensors(lstm.projection), tensors(lstm.loop)
        self.cell = torch.nn.LSTMCell(len(kernel), len(recurrent))
        forget = torch.tensor([0.0, 1, 0, 0]).repeat_interleave(len(recurrent))
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        self.cell.load_state_dict(
            dict(zip(names, (kernel.T, recurrent.T, bias, forget), strict=True))
        )
        exponent, self.kernel, self.bias = tensors(planner.network.policy)
        self.sharpness = float(torch.exp(exponent * value_policy._SHARPNESS_GAIN))

    @torch.inference_mode()
    def predict(self, worlds):
        text = "".join("".join(world.rows) for world in worlds)
        cells = torch.tensor(np.frombuffer(text.encode(), np.uint8)).long()
        cells = cells.view(len(worlds), *worlds[0].shape)
        values = self._propagate(cells).flatten(1)
        stride = cells.shape[2] + 2
        cells = functional.pad(cells, (1, 1, 1, 1)).flatten(1)
        offsets = torch.tensor([0, -1, 1, -stride, stride, 0, 0])
        position = (cells == ord("S")).long().argmax(1, keepdim=True)
        goal = (cells == ord("D")).long().argmax(1, keepdim=True)
        pending = self.due[cells]
        action, state, history = torch.zeros(len(worlds), dtype=torch.long), None, []
        while not history or action.any():
            position = position + offsets[action, None]
            due = pending.gather(1, position)
            pending.scatter_(1, position, 0)
            to_go = values.gather(1, position + offsets)
            to_go[:, :1] = torch.where(position == goal, 0, INF)
            to_go[:, 5:] = INF
            to_go = torch.where(
                due > 0, torch.where(due == torch.arange(7), 0, INF), to_go
            )
            regrets = to_go - to_go.amin(1, keepdim=True)
            inputs = torch.cat([functional.one_hot(action, 7), 1 / (1 + regrets)], 1)
            state = self.cell(inputs, state)
            action = self._probabilities(regrets, state[0]).argmax(1)
            history.append(action)
        rows = torch.stack(history, 1).tolist()
        return [[ACTIONS[a - 1] for a in row[: row.index(0)]] for row in rows]

    def _propagate(self, cells):
        costs = self.costs[cells]
        padded = functional.pad(
            torch.where(cells == ord("D"), costs, INF), (1, 1, 1, 1), value=INF
        )
        values = padded[:, 1:-1, 1:-1]
        while True:
            across = torch.minimum(padded[:, 1:-1, :-2], padded[:, 1:-1, 2:])
            along = torch.minimum(padded[:, :-2, 1:-1], padded[:, 2:, 1:-1])
            relaxed = torch.minimum(values, costs + torch.minimum(across, along))
            if torch.equal(relaxed, values):
                return padded
            values.copy_(relaxed)

    def _probabilities(self, regrets, features):
        preferences = torch.addmm(self.bias, features, self.kernel)
        care = torch.sigmoid(preferences[:, :1] + value_policy._INITIAL_CARE)
        reach = value_policy._TIE_BREAK * self.unit
        shifted = regrets - reach * functional.softsign(preferences[:, 1:])
        gaps, tail = shifted - shifted.amin(1, keepdim=True), value_policy._TAIL
        careful = (1 + gaps * (self.sharpness / tail)).reciprocal().square() ** (
            tail // 2
        )
        careless = (1 + regrets).reciprocal()
        careful, careless = (p / p.sum(1, keepdim=True) for p in (careful, careless))
        return torch.lerp(careless, careful, care)
