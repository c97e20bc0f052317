version: 1
departments:
  sales: {review_due: 2028-01-01}
