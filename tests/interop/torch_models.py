"""The PyTorch twins of the Burn models that ports lead to."""

import math

import torch
from torch import nn
from torch.nn.functional import adaptive_avg_pool2d, log_softmax, max_pool2d, relu
from torch.nn.utils import prune


def fixed_input(*shape):
    """As the judge's."""
    return ((torch.arange(math.prod(shape)) * 37 + 11) % 101 / 50.5 - 1).reshape(shape)


class ExampleMnist(nn.Module):
    input_shape = (2, 1, 28, 28)

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2, self.conv3 = nn.Conv2d(1, 8, 3), nn.Conv2d(8, 16, 3), nn.Conv2d(16, 24, 3)
        self.norm1, self.norm2 = nn.BatchNorm2d(24), nn.BatchNorm1d(10)
        self.fc1, self.fc2 = nn.Linear(24 * 22 * 22, 32), nn.Linear(32, 10)

    def forward(self, x):
        x = self.norm1(relu(self.conv3(relu(self.conv2(relu(self.conv1(x)))))))
        return log_softmax(self.norm2(self.fc2(relu(self.fc1(x.flatten(1))))), 1)


class Residual(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, after // before, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = nn.Conv2d(before, after, 1, 2, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shortcut if before != after else ())

    def forward(self, x):
        return relu(self.bn2(self.conv2(relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class ResNet(nn.Module):
    input_shape = (1, 3, 64, 64)

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(Residual(before, after), Residual(after, after))
            for before, after in [(64, 64), (64, 128), (128, 256), (256, 512)]
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = max_pool2d(relu(self.bn1(self.conv1(x))), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


class Tagger(nn.Module):
    input_shape = (1, 5, 8)

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(8, 8)
        self.mix = nn.Linear(8, 8, bias=False)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.norm = nn.LayerNorm(8)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True), 1
        )
        self.lstm = nn.LSTM(8, 3, num_layers=2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(6, 5, batch_first=True)
        self.head = nn.Sequential(nn.Linear(5, 5), nn.ReLU(), nn.Linear(5, 4))

    def forward(self, x):
        x = self.mix(self.embedding(torch.tensor([[3, 1, 4, 1, 5]])) + x)
        x = self.encoder(self.norm(self.attention(x, x, x)[0] + x))
        return self.head(self.gru(self.lstm(x)[0])[0])


class BookMnist(nn.Module):
    input_shape = (2, 1, 28, 28)

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 8, 3), nn.Conv2d(8, 16, 3)
        self.linear1, self.linear2 = nn.Linear(1024, 512), nn.Linear(512, 10)

    def forward(self, x):
        features = adaptive_avg_pool2d(relu(self.conv2(self.conv1(x))), 8)
        return self.linear2(relu(self.linear1(features.flatten(1))))


class Squares(nn.Module):
    input_shape = (3, 16)

    def __init__(self, bias=True):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = (nn.Linear(16, 16, bias) for _ in range(3))

    def forward(self, x):
        return self.fc3(self.fc2(self.fc1(x).tanh()).tanh())


class Projections(nn.Module):
    input_shape = (3, 4)

    def __init__(self):
        super().__init__()
        self.q_proj, self.up_proj = nn.Linear(4, 4, bias=False), nn.Linear(4, 8, bias=False)

    def forward(self, x):
        return self.up_proj(self.q_proj(x).tanh())


class Folded(nn.Module):
    """`utils` has `weight_norm` and `spectral_norm`, of which PyTorch has an old and a new form."""

    input_shape = (3, 2, 5)

    def __init__(self, utils=None):
        super().__init__()
        self.conv = nn.Conv1d(2, 2, 3)
        self.normed, self.spectral, self.pruned, self.self = (nn.Linear(6, 6) for _ in range(4))
        if utils:
            utils.weight_norm(self.conv)
            utils.weight_norm(self.normed, dim=1)
            utils.spectral_norm(self.spectral)
            prune.l1_unstructured(self.pruned, "weight", 0.5)

    def forward(self, x):
        x = self.conv(x).flatten(1)
        for layer in (self.normed, self.spectral, self.pruned, self.self):
            x = layer(x.tanh())
        return x


class EncoderLayer(nn.TransformerEncoderLayer):
    input_shape = (2, 5, 8)

    def __init__(self, norm_first):
        super().__init__(8, 2, 16, activation="gelu", batch_first=True, norm_first=norm_first)


class Encoder(nn.Module):
    input_shape = (2, 5, 8)

    def __init__(self, norm_first):
        super().__init__()
        self.encoder = nn.TransformerEncoder(EncoderLayer(norm_first), 2, enable_nested_tensor=False)

    def forward(self, x):
        return self.encoder(x)


class Decoder(nn.Module):
    input_shape = (2, 5, 8)

    def __init__(self, norm_first):
        super().__init__()
        layer = nn.TransformerDecoderLayer(8, 2, 16, activation="gelu", batch_first=True, norm_first=norm_first)
        self.decoder = nn.TransformerDecoder(layer, 2)

    def forward(self, x):
        return self.decoder(x, x[:, 1:4] * 2)
