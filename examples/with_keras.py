"""A Keras 3 model, through a function. Choose its back end with KERAS_BACKEND."""

import keras
from digits import images, labels

import greedyfool

keras.utils.set_random_seed(0)
layers = keras.layers
network = keras.Sequential([keras.Input((8, 8, 1)), layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(10)])
network.compile(keras.optimizers.Adam(0.03), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
network.fit(images, labels, epochs=3, verbose=0)

print(greedyfool.attack(network.predict_on_batch, images[0], label=labels[0]))
