"""Background training, whose results reach the state through the analysed log."""
