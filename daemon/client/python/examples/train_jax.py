"""Trains a linear classifier with one compiled step: python train_jax.py FOLDER"""

import sys
from typing import Any

import jax
import jax.numpy as jnp

import shardfeed


def loss_of(weights: Any, batch: dict[str, Any]) -> Any:
    logits = batch["image"].reshape(len(batch["image"]), -1) @ weights
    losses = -jnp.take_along_axis(jax.nn.log_softmax(logits), batch["label"][:, None], axis=1)[:, 0]
    return (losses * batch["valid"]).sum() / jnp.maximum(batch["valid"].sum(), 1)


def update(weights: Any, batch: dict[str, Any]) -> tuple[Any, Any]:
    print("compiling")
    loss, gradient = jax.value_and_grad(loss_of)(weights, batch)
    return weights - 0.01 * gradient, loss


loader = shardfeed.Loader(
    sys.argv[1],
    ops=[{"resize": [32, 32]}, "random_flip", {"normalize": {"zero_center": True}}],
    batch_size=16,
    shuffle=True,
    pad_last=True,  # Every batch has one shape, so the step is compiled once.
    framework="jax",
)
step, weights = jax.jit(update), jnp.zeros((32 * 32 * 3, loader.num_classes))
for epoch in range(3):
    for batch in loader:
        weights, loss = step(weights, batch)
    print(f"epoch {epoch}: loss {loss:.3f}")
