"""The peers' own code, on a model that rounds each image to 8 bits and sends it through the engine.

The engine counts every query and keeps the cheapest success among all of them, not just the peer's final answer.
"""

import copy
import os
import random
import sys
from contextlib import suppress
from functools import partial
from unittest.mock import Mock

import numpy as np
import torch

import greedyfool
from greedyfool import Edits

os.environ.setdefault("TQDM_DISABLE", "1")
sys.modules["visdom"] = Mock()  # adv-lib imports this plotting client, which nothing here uses

HOPELESS = 1.6  # visibility


class Spent(BaseException):
    """One rung of a ladder has used its queries."""


class Counted(torch.nn.Module):
    """Float NCHW images in [0, 1] to log-probabilities, with a gradient if one is wanted."""

    def __init__(self, task, ask, queries):
        super().__init__()
        self.task, self._ask, self._left, self.fooled = task, ask, queries, False
        self.anchor = torch.nn.Parameter(torch.zeros(1))  # the peers read the device from a parameter

    def ask(self, images, objective=None):
        edits = Edits.of_images(self.task.image, 255 * images.detach().permute(0, 2, 3, 1).numpy())
        if not self._left:
            raise Spent
        reply = self._ask(edits[: self._left] if objective is None else edits.with_gradient(objective))
        self.fooled |= reply.fooled.any()
        if len(edits) > self._left:
            raise Spent
        self._left -= len(edits)
        return reply

    def forward(self, images):
        return _Answer.apply(images, self)


class _Answer(torch.autograd.Function):
    @staticmethod
    def forward(context, images, model):
        context.images, context.model = images.detach().clone(), model
        # The engine's margin goes to the label, or a peer would stop at a success too narrow to be counted.
        log_probs = model.ask(images).log_probs + model.task.safety * model.task.goal.right
        return torch.from_numpy(log_probs).log_softmax(dim=1).float()

    @staticmethod
    def backward(context, weights):
        gradients = context.model.ask(context.images, lambda _: weights.double().numpy()).gradients
        return 255 * torch.from_numpy(gradients).float().permute(0, 3, 1, 2), None


def ladder(attack, rungs, queries):
    """Each rung gets all the queries. The rungs rise in size, so the climb ends one rung after the first success."""

    @greedyfool.calling
    def climb(task, ask):
        successes = 0
        for rung in rungs:
            successes += _run(attack, task, ask, rung, queries)
            if successes == 2:
                return

    return climb


def at_the_line(attack, setting, queries):
    """One run at one setting. It ends early once its change is far over the line, as no peer takes a change back."""

    @greedyfool.calling
    def once(task, ask):
        def watched(edits):
            if task.spent % 25 == 24 and task.distance(edits.image(0)) > HOPELESS:
                raise Spent
            return ask(edits)

        _run(attack, task, watched, setting, queries)

    return once


def _run(attack, task, ask, setting, queries):
    """Whether it fooled the model."""
    # Contiguous, or a peer's in-place change to a flattened view would go to a copy.
    image = torch.tensor(task.image).permute(2, 0, 1)[None].contiguous() / 255
    model = Counted(task, ask, queries).eval()
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    with suppress(Spent):
        attack(model, image, torch.tensor([task.goal.label]), setting, queries)
    return model.fooled


def square(model, image, label, levels, queries):
    import torchattacks

    torchattacks.Square(model, eps=levels / 255, n_queries=queries)(image, label)


def one_pixel(model, image, label, pixels, queries):
    import torchattacks

    torchattacks.OnePixel(model, pixels=pixels, steps=queries, popsize=50)(image, label)


def pixle(model, image, label, side, queries):
    import torchattacks

    sides = {"x_dimensions": (side, side), "y_dimensions": (side, side)}
    torchattacks.Pixle(model, **sides, restarts=queries // 20, max_iterations=20)(image, label)


def simba(kind, model, image, label, step, queries):
    from art.attacks.evasion import SimBA
    from art.estimators.classification import BlackBoxClassifierNeuralNetwork

    def predict(images):
        return model(torch.from_numpy(images)).exp().numpy()

    shape, classes = tuple(image.shape[1:]), model.task.goal.classes
    classifier = BlackBoxClassifierNeuralNetwork(predict, shape, classes, channels_first=True, clip_values=(0, 1))
    # The frequencies of SimBA's authors: all of them for CIFAR-10, and the lowest 28 for ImageNet.
    bands = {"freq_dim": 32, "stride": 1} if shape[1] == 32 else {"freq_dim": 28, "stride": 7}
    SimBA(classifier, attack=kind, max_iter=queries, epsilon=step, verbose=False, **bands).generate(image.numpy())


def fmn_l1(model, image, label, step_size, _):
    from adv_lib.attacks import fmn

    fmn(model, image, label, norm=1, steps=500, α_init=step_size)


def pdpgd_l1(model, image, label, step_size, _):
    from adv_lib.attacks import pdpgd

    pdpgd(model, image, label, norm=1, num_steps=500, primal_lr=step_size)


def sigma_zero(model, image, label, steps, _):
    from adv_lib.attacks import sigma_zero

    sigma_zero(model, image, label, num_steps=steps)


def perc_al(model, image, label, steps, _):
    from adv_lib.attacks import perc_al

    perc_al(model, image, label, num_classes=model.task.goal.classes, max_iterations=steps)


def hop_skip_jump(network, queries):
    """Rounding would erase its tiny probes, so it gets `network` itself, in floats and outside the engine.

    Its closest success is then scaled, for free, until it holds in 8 bits.
    """
    import foolbox

    @greedyfool.calling
    def attack(task, ask):
        image = torch.tensor(task.image).permute(2, 0, 1)[None] / 255
        closest, left = [torch.inf, None], [queries]

        def watch(_, inputs, logits):
            changes = (inputs[0] - image)[: left[0]]
            sizes = changes.flatten(1).norm(dim=1).where(logits[: left[0]].argmax(1) != task.goal.label, torch.inf)
            if sizes.min() < closest[0]:
                closest[:] = sizes.min(), changes[sizes.argmin()]
            left[0] -= len(changes)
            if not left[0]:
                raise Spent

        own = copy.deepcopy(network)
        own.register_forward_hook(watch)
        torch.manual_seed(0)
        with suppress(Spent), torch.no_grad():
            foolbox.attacks.HopSkipJumpAttack().run(
                foolbox.PyTorchModel(own, (0, 1)), image, torch.tensor([task.goal.label])
            )
        if closest[1] is not None:
            change = 255 * closest[1].permute(1, 2, 0).numpy()
            ask(Edits.of_images(task.image, task.image + np.geomspace(0.5, 20, 200)[:, None, None, None] * change))

    return attack


SCORE_BASED = {
    "Square": (square, (1, 2, 4, 8, 16)),
    "OnePixel": (one_pixel, (1, 3, 5, 10, 25)),
    "Pixle": (pixle, (1, 2, 4, 8)),
    "SimBA-pixel": (partial(simba, "px"), (0.03, 0.1, 0.2, 0.5)),
    "SimBA-DCT": (partial(simba, "dct"), (0.05, 0.2, 0.5)),
}
GRADIENT_BASED = {
    "FMN-L1": (fmn_l1, (1, 10)),
    "PDPGD-L1": (pdpgd_l1, (0.1, 0.01)),
    "sigma-zero": (sigma_zero, (1000,)),
    "PerC-AL": (perc_al, (500,)),
}
