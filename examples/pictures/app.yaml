# Watches inbox/, and writes a small JPEG of each picture to thumbnails/ under its own name.
name: thumbnails
source:
  file: "inbox/*.{jpg,JPG,jpeg,png,gif}"
  format: bytes
  follow: true
stages:
  - module: ./thumbnail
    config: {size: 160}
    # The defaults are too tight for a photograph of 50 million pixels.
    timeout: 1m
    memory: 1GiB
sink:
  folder: thumbnails
  format: bytes
  name: "{stem}.jpg"
