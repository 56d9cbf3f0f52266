"""Trains a small segmentation model on a CamVid layout: python train_keras.py FOLDER"""

import sys

import keras

import shardfeed

train = shardfeed.Loader(
    {"type": "camvid", "path": sys.argv[1], "split": "train"},
    ops=[{"resize": [72, 96]}, {"random_crop": 64}, "random_flip", "normalize"],
    batch_size=4,
    shuffle=True,
    pad_last=True,
)
validation = shardfeed.Loader(
    {"type": "camvid", "path": sys.argv[1], "split": "val"},
    ops=[{"resize": [72, 96]}, "normalize"],
    batch_size=4,
    pad_last=True,
)

model = keras.Sequential(
    [
        keras.Input((None, None, 3)),
        keras.layers.Conv2D(16, 3, strides=2, padding="same", activation="relu"),
        keras.layers.Conv2DTranspose(train.num_classes, 3, strides=2, padding="same"),
    ]
)
model.compile(
    keras.optimizers.Adam(0.01),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255),
    weighted_metrics=["accuracy"],  # Unlike `metrics`, these leave out the padding rows.
)
model.fit(
    train.tf_dataset(x="image", y="mask"),
    validation_data=validation.tf_dataset(x="image", y="mask"),
    epochs=8,
    shuffle=False,
    verbose=2,
)
