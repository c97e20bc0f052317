version: 1
accepted:
  - id: path-below-tier:63df7eb198fb
    owner: Support lead
    reason: Replies are read before they are sent.
    expires: 2027-06-30
