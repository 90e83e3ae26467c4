"""Tiny modules for the rules that TorchScript and torch.export share. Each takes [batch, 4, rows, columns]."""

import torch
from torch import nn
from torch.nn import functional as F


class Calling(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def each_of(x, *layers):
    return tuple(layer(x) for layer in layers)


def flattened(result):
    if isinstance(result, torch.Tensor):
        return [result]
    return [each for part in (result.values() if isinstance(result, dict) else result) for each in flattened(part)]


def recurrent(x, *layers):
    return tuple(flattened(each_of(x[..., 0].transpose(1, 2), *layers)))


def with_states(x, lstm, gru):
    steps, state = x[..., 0].permute(2, 0, 1), x[:, :2, :3, 1].transpose(0, 1).contiguous()
    return tuple(flattened([lstm(steps, (state, state * 2)), gru(steps, state), gru(steps[:, 0], state[:, 0])]))


def cells(x, lstm, *others):
    first, second = x[..., 0, 0], x[..., 1, 0]
    return (*lstm(second, lstm(first)), *(cell(second, cell(first)) for cell in others))


def pooled(axes, adapts=True):
    def pool(x):
        x = x[..., 0] if axes == 1 else x if axes == 2 else x[:, None]
        most, mean, adaptive_most, adaptive_mean, power = (
            getattr(F, f"{name}{axes}d")
            for name in ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool", "lp_pool")
        )
        results = [most(x, 2, 2, 1, 2, ceil_mode=True), most(x[0], 2), mean(x[0], 2)]
        results += [*most(x, 3, 2, 1, ceil_mode=True, return_indices=True), *most(x.relu(), 2, return_indices=True)]
        for kernel, stride in ((3, 2), (2, 2), (3, 3)):
            results += [mean(x, kernel, stride, 1, True, counts) for counts in (True, False)]
        if axes > 1:
            results += [mean(x, 3, 2, 1, ceil, divisor_override=5) for ceil in (True, False)]
        for size in (3, (5, 1, 7)[:axes]) if adapts else ():
            results += [adaptive_mean(x, size), *adaptive_most(x.relu(), size, return_indices=True)]
        results += [power(x, 2, 2), power(x.abs(), 3, 3, 2, True)]
        return (*results, adaptive_mean(x[0], 2 if adapts else 1))

    return Calling(pool)


def through_views(x):
    y = x + 1
    row, turned, flat = y[:, 1], y.transpose(1, 2), y.view(y.size(0), -1)
    y[:, 0] = 3
    y[..., 1::2].add_(x[..., 1::2])
    turned[:, 1].mul_(2)
    row[:, -1].copy_(x[0, 0, 0])
    flat.clamp_(max=2.5)
    y[:, 2:].masked_fill_(x[:, 2:] > 0, -1)
    first, second = y.chunk(2, 1)
    first -= second
    y.flatten(2)[..., 0].zero_()
    z = torch.empty_like(x).fill_(2)
    z[0] = y[-1]
    return y, row, turned, flat, first, z.unsqueeze_(0)


def put_by_index(x):
    y, places = x.clone(), torch.tensor([2, 0, -1])
    view = y[:, :, 1]
    y[:, places] = x[:, :3] * 2
    y[x > 1] = 0.5
    y[:, places, :, torch.tensor([0, 1, 1])] = -x[:, 0, :, 0]
    z = x[0].clone().index_put_((torch.tensor([1, 1, 0]),), x[0, :3], accumulate=True)
    best = x.argmax(1, True)
    return (
        y,
        view,
        z,
        x.scatter(1, best, 7.0),
        x.scatter_add(1, best, x),
        x[:, places, 1:, places],
        x[:, :, places, places],
    )


# fmt: off
def shared_cases():
    return {
        "recurrent": Calling(recurrent, nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True),
            nn.LSTM(4, 2, bias=False), nn.GRU(4, 3, 2, bidirectional=True), nn.RNN(4, 3, batch_first=True),
            nn.RNN(4, 2, 2, "relu", bidirectional=True)),
        "projections": Calling(recurrent, nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True, proj_size=2)),
        "states": Calling(with_states, nn.LSTM(4, 3, 2), nn.GRU(4, 3, bidirectional=True)),
        "cells": Calling(cells, nn.LSTMCell(4, 3), nn.GRUCell(4, 3), nn.GRUCell(4, 2, False), nn.RNNCell(4, 3),
            nn.RNNCell(4, 3, nonlinearity="relu")),
        **{f"pools {axes}d": pooled(axes) for axes in (1, 2, 3)},
        "windows": pooled(2, adapts=False),
        "through views": Calling(through_views),
        "put by index": Calling(put_by_index),
        "more functions": Calling(lambda x: (x.sign(), x.round(), x.abs().log1p(), x.expm1(), x.abs().log2(), x.atan(),
            x.sinh(), (1 / x.relu()).isinf(), (1 / x.relu()).isfinite(), F.glu(x, 1), F.logsigmoid(x), x.var(1),
            x.std((2, 3), keepdim=True), x.var(-1, unbiased=False), x.var(), x.logsumexp(1), x.prod(1), *x.topk(2, 1),
            torch.addcmul(x, x, x, value=2), torch.lerp(x, x[0], 0.3), (x * 3).long() ** 2)),
        "more layouts": Calling(lambda x: (x.flip(1, -1), x.roll((1, -2), (1, 3)), x.mT, x.movedim(1, -1),
            x.diff(dim=2), x.repeat_interleave(2, 1), F.pixel_shuffle(x, 2), torch.einsum("bchw,bdhw->bcd", x, x),
            torch.outer(x[0, 0, 0], x[0, 1, 0]), x.tile(2, 1),
            F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], enable_gqa=True))),
    }
# fmt: on


class OverSteps(nn.Module):
    """A range that depends on a shape, with a list that grows."""

    def __init__(self):
        super().__init__()
        self.cell, self.lstm = nn.GRUCell(4, 3), nn.LSTM(3, 2, batch_first=True)

    def forward(self, x):
        steps = x.mean(3).permute(2, 0, 1)
        state = torch.zeros(x.size(0), 3)
        states = []
        for step in range(steps.size(0)):
            state = self.cell(steps[step], state)
            states.append(state)
        stacked = torch.stack(states, 1)
        return stacked, torch.cat(states, -1), states[-2] * len(states), self.lstm(stacked)[0]


class OverSlices(nn.Module):
    """The usual custom recurrent layer, beside PyTorch's own."""

    def __init__(self):
        super().__init__()
        self.cell, self.gru, self.projected = nn.LSTMCell(4, 3), nn.GRU(4, 3, 2), nn.LSTM(4, 3, proj_size=2)

    def forward(self, x):
        steps = x.sum(3).permute(2, 0, 1)
        state = torch.zeros(x.size(0), 3), torch.zeros(x.size(0), 3)
        outputs: list[torch.Tensor] = []
        for step in steps.unbind(0):
            state = self.cell(step, state)
            outputs += [state[0]]
        return torch.stack(outputs), state[1], self.gru(steps)[0], self.projected(steps)[0]


class WritingInLoops(nn.Module):
    def forward(self, x):
        sums, total = x.sum(3), torch.zeros_like(x[:, 0, 0, 0])
        last = sums[:, :, -1]
        for row in range(1, x.size(2)):
            sums[:, :, row] += sums[:, :, row - 1]
            for column in range(x.size(3) - 1, row, -2):
                total += x[:, 0, row, column]
        for power in [1, 2]:
            total = total + total**power / 9
        return sums, last, total


class UntilSmall(nn.Module):
    """A while on values, break, continue, and a tensor that grows."""

    def forward(self, x):
        y, turns = x.mean(3), 0
        while y.abs().max() > 0.1:
            y, turns = y / 2, turns + 1
        kept, grown = [y[:, 0]], x[:, :1, 0, 0]
        for index in range(int((x > 0).sum())):
            if index % 3 == 1:
                continue
            if grown.abs().sum() > 6:
                break
            kept.append(y[:, index % 4] * index)
            grown = torch.cat([grown, grown[:, -1:].abs() + 0.1], 1)
        return y * turns, torch.stack(kept), grown


class Choosing(nn.Module):
    def pick(self, x):
        for row in range(x.size(2)):
            if x[0, 0, row, 0] > 0.8:
                return x[:, :, row]
        return x[:, :, 0] * 0

    def forward(self, x):
        if x.size(1) != 4:
            raise ValueError("four channels are needed")
        y = x + 1
        view = y[:, 0]
        if x.size(0) > 2 and x.size(2) > 2:
            y[:, 0] *= 3
            z = y.sum(1)
        else:
            z = y.amax(1)[:, 1:]
        z += 1
        return view, z, self.pick(x), x if x.sum() > 0 else -x


SCRIPTED = [OverSteps, OverSlices, WritingInLoops, UntilSmall, Choosing]
