"""The kinds of evidence, one file each. This file imports none of them, so that `pusu --help` stays quick."""

# Each module whose `FEATURE` is a subclass of `evidence.protocol.Feature`, and the kinds of column that it
# takes. A model's features are in this order.
MODULES = {
    "gaussian": ("gaussian",),
    "poisson": ("poisson",),
    "categorical": ("categorical",),
    "binned": ("binned",),
    "flags": ("bernoulli",),
    "matrix": ("multinomial", "bernoulli", "complement"),
    "text": ("multinomial", "bernoulli", "complement"),
    "covariance": (),
    "pairs": (),
    "forest": (),
}

# What a user may ask a column to be. "number" and "text" leave the distribution to pusu.
ASKABLE_KINDS = (
    *sorted({kind for kinds in MODULES.values() for kind in kinds}),
    *("number", "text", "tokens", "bernoulli-tokens", "complement-tokens"),
    *("date", "day-first", "month-first", "ignore"),
)
