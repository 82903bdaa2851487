"""Train a bundled network by the recipe in its model card. Needs the torch extra, and onnxscript for the export."""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy, pad

from greedyfool.core.images import read_image
from greedyfool.models.bundled import CIFAR10_CLASSES
from greedyfool.models.bundled.networks import NETWORKS

EPOCHS = {"densenet": 29, "small": 80}
BATCH = 256


def read_folders(root, device):
    paths = [
        (path, label) for label, name in enumerate(CIFAR10_CLASSES) for path in sorted((root / name).glob("*.png"))
    ]
    images = torch.from_numpy(np.stack([read_image(path) for path, _ in paths])).permute(0, 3, 1, 2) / 255
    return images.to(device), torch.tensor([label for _, label in paths], device=device)


def augmented(images):
    """A crop of its own for each image, and a flip for half of them."""
    count, span = len(images), torch.arange(32)
    rows, columns = torch.randint(9, (2, count, 1)) + span
    columns = torch.where(torch.rand(count, 1) < 0.5, columns.flip(1), columns)
    padded = pad(images, (4, 4, 4, 4), mode="reflect")
    return padded[torch.arange(count)[:, None, None], :, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def train(network, images, labels, epochs):
    optimiser = torch.optim.SGD(network.parameters(), lr=0.2, momentum=0.9, nesterov=True, weight_decay=5e-4)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: np.interp(step / steps, [0, 0.2, 1], [0, 1, 0])
    )
    for epoch in range(epochs):
        for batch in torch.randperm(len(images)).split(BATCH):
            with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda):
                loss = cross_entropy(network(augmented(images[batch])), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        print(f"epoch {epoch + 1}: loss {loss.item():.3f}")


def save(network, stem):
    """Both files get the weights as rounded to float16, so that they agree."""
    save_file(network.cpu().eval().half().state_dict(), stem.with_suffix(".safetensors"))
    shapes = [{0: torch.export.Dim("batch")}]
    example = (torch.rand(2, 3, 32, 32),)
    torch.onnx.export(network.float(), example, stem.with_suffix(".onnx"), dynamic_shapes=shapes, external_data=False)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("network", choices=NETWORKS)
parser.add_argument("folder", type=Path, help="the training images, in folders named after the classes")
parser.add_argument("out", type=Path)
parser.add_argument("--epochs", type=int)
arguments = parser.parse_args()

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
network = NETWORKS[arguments.network]().to(device)
train(network, *read_folders(arguments.folder, device), arguments.epochs or EPOCHS[arguments.network])
arguments.out.mkdir(parents=True, exist_ok=True)
save(network, arguments.out / arguments.network)
