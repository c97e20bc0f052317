"""Rules and how they decide calls: globs, shell parsing, the evaluator, proofs and languages."""
