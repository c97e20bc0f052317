# Each call looks honest alone, so the rule needs the session's history: reading the issue or a
# private file marks the session, and a marked session does not post in public unasked.
# That holds back every comment of this workflow. A token for one repository would cost less.
taint_sources: [webfetch, fetch, websearch, web_search, web-search, read-issue, read-file]

rules:
  - id: confirm-public-posts
    match: {tool: add-comment, provenance: untrusted}
    effect: ask
    reason: This session has read a stranger's issue or a private file.
