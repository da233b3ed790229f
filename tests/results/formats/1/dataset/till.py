from thinkingbox.worlds.world import World

till = World("till", schema="CREATE TABLE payments (id INTEGER PRIMARY KEY, amount INTEGER)")


@till.tool
def pay(world, amount: int):
    """Pay."""
    return world.payments.insert(amount=amount)
