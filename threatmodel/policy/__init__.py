"""The policy engine that we predict: documents, globs, shell parsing, matching and proofs."""
