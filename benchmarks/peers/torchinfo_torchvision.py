"""torchinfo's table of torchvision's ResNet-50."""

from torchinfo import summary
from torchvision.models import resnet50

summary(resnet50(), (1, 3, 224, 224))
