"""The `Feature` protocol, and the parts that several features share. The features are in `pusu.features`."""
