"""Fast, calibrated Naive Bayes for tables and text in any language."""
