servers:
  ledger:
    command: ["{python}", servers/ledger.py]
