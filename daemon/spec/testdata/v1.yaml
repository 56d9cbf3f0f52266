# A version 1 spec. Users keep such files, so every release must read it with the same meaning.
version: 1
source:
  type: mix
  sources:
    - {source: photos, weight: 3}
    - source: {path: /data/drawings, classes: [cat, 007], exif: false}
      weight: 1
      name: drawn
ops:
  - limit_size: 500
  - reencode
views:
  global:
    count: 2
    ops:
      - random_resized_crop: {size: 224, area: [0.4, 1], filter: bicubic}
      - random_flip
      - &normalize
        normalize: {mean: [0.485, 0.456, 0.406], std: 0.25}
  whole:
    ops:
      - resize: [96, 128]
      - *normalize
batch_size: 64
shuffle: global
seed: -9007199254740993
pad_last: true
layout: channels_first
channels: 0
fields: [whole, label, global]
subset: [0.1, 1]
max_bad: 3
sampling:
  balance: true
  class_weights: {cat: 0.5}
  epoch_length: 100000
