# Written by `tb generate`, which may replace it if given --force.
- retail.yaml:arrived_damaged-train-easy-0-0a
- retail.yaml:arrived_damaged-train-easy-0-0b
