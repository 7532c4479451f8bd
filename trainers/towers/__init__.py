"""ADLRP and RANM. Only `heads` is needed to serve them, and it does not import Torch."""
