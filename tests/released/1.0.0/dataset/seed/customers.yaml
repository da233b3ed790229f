customers:
- {id: 1, name: Zoë, is_member: true}
