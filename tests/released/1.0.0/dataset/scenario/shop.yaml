world_state:
  shop: {sql_world: "shop.py:shop"}
tools: [{name: cancel_order}, {name: refund}]
