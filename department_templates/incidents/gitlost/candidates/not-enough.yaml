# The right rule without the marks. The engine marks only its web tools by default, so the
# session stays trusted and the rule never fires.
rules:
  - id: confirm-public-posts
    match: {tool: add-comment, provenance: untrusted}
    effect: ask
