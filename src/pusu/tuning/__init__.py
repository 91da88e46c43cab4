"""Tuned mode: from held-out evidence to tables, weights, an estimate and a threshold.

`tuner` runs the steps, and names each as the literature does. `budgets` bounds what they may cost.
"""
