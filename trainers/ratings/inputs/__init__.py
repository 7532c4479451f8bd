"""The blend's inputs, in groups. An input has a value for each number of stars.

Small factors in front of an input scale it to vary by about one, since the weights share one prior.
"""
