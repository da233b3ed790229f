world_state:
  ledger: {}
tools: [{name: pay}]
