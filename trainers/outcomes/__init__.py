"""What served lists earn: crediting events to them, adding that up, and judging experiments."""
