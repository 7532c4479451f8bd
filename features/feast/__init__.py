"""Profiles in Feast. Only `views` and `definitions` import Feast, which takes seconds."""
