"""Searches that never call a model: each yields edits and is sent the replies."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from greedyfool.attacks.task import Attack


@dataclass(frozen=True)
class Method:
    path: str  # imported on use, so that listing the methods costs nothing
    gradients: Literal["never", "optional", "always"]
    ceiling: int = 100_000  # queries an image, when the user sets no budget

    def load(self) -> "Attack":
        attack: Attack = resolve_name(f"{__name__}.{self.path}")
        return attack


METHODS = {
    "sparse": Method("sparse:sparse", "optional"),
    "smooth": Method("smooth:smooth", "optional"),
    "paper": Method("paper:paper", "never", ceiling=250_000),
    "one-pixel": Method("one_pixel:one_pixel", "never"),
    "psd": Method("psd:psd", "optional", ceiling=250_000),
    "fgsm": Method("fgsm:fgsm", "always"),
    "lbfgs": Method("lbfgs:lbfgs", "always"),
    "color-edge": Method("color_edge:color_edge", "always"),
}
