"""Profiles in Feast. Only `definitions` imports Feast, which takes seconds."""
