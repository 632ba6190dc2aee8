"""torchinfo's table of ResNet-50."""

from torch import nn
from torchinfo import summary


def conv_bn(inputs, outputs, size, stride=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs, filters, stride):
        super().__init__()
        self.body = nn.Sequential(
            *(conv_bn(inputs, filters, 1, stride), nn.ReLU()),
            *(conv_bn(filters, filters, 3), nn.ReLU()),
            conv_bn(filters, 4 * filters, 1),
        )
        projects = inputs != 4 * filters
        self.shortcut = conv_bn(inputs, 4 * filters, 1, stride) if projects else nn.Identity()

    def forward(self, x):
        return (self.body(x) + self.shortcut(x)).relu()


model = nn.Sequential(conv_bn(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
channels = 64
for stage, count in enumerate([3, 4, 6, 3]):
    for unit in range(count):
        model.append(Bottleneck(channels, 64 * 2**stage, 2 if stage and not unit else 1))
        channels = 256 * 2**stage
model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)])
summary(model, (1, 3, 224, 224))
