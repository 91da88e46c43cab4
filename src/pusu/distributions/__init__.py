"""From sums to log probabilities. The features and the scikit-learn estimators share these formulas."""
