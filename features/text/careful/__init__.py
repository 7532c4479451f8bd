"""The careful reader, on pretrained models. Only `networks` imports Torch."""
