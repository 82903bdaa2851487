"""A JAX function. It is compiled for each batch size that it meets, and the engine uses only a few."""

import jax
import jax.numpy as jnp
from digits import images, labels

import greedyfool

means = jnp.stack([images[labels == digit].mean(axis=0) for digit in range(10)])


@jax.jit
def model(batch):
    return -jnp.square((batch[:, None] - means) / 255).sum(axis=(2, 3, 4))


print(greedyfool.attack(model, images[0], label=labels[0]))
