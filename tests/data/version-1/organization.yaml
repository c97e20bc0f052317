version: 1
organization: Test Co
policies: [company.md]
taint_sources: [read_mail]
receipt: receipt.json
thresholds: {max_interrupted: 50%, min_sessions: 3, min_days: 2}
