"""Sentence-level LDA, the topic model that ADLRP reads."""
