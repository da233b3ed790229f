"""Small requests that harder tasks add to the main one. None touches a record that a family grades."""

from thinkingbox.suite.domains.bank_it.bank import desk
from thinkingbox.suite.scene import Scene

_LISTS = ("product-updates", "design-guild", "running-club", "market-briefing", "release-notes", "book-circle")


def move_desk(scene: Scene) -> None:
    place = desk(scene.dice, scene.dice.between(2, 6))
    scene.ask("[I've moved desks, so please update the directory.|Could you put my new desk in the directory?]")
    scene.know("your new desk", ["new desk", "which desk", "desk number"], f"[My new desk is|I now sit at] {place}.")
    scene.cite("16.1")
    scene.do("set_desk", employee_id=scene.requester.id, desk=place)
    scene.ticket("desk", scene.requester.id, "completed")


def join_list(scene: Scene) -> None:
    names, restricted = scene.dice.sample(_LISTS, 3), scene.dice.chance(30)
    wanted = scene.add("mailing_lists", name=names[0], restricted=restricted)
    for name in names[1:]:
        scene.add("mailing_lists", name=name, restricted=scene.dice.chance(30))
    scene.ask(f"[Please add me to|I'd like to join|Sign me up for] the {wanted.name} mailing list.")
    scene.look("list_mailing_lists", employee_id=scene.requester.id)
    scene.cite("16.2")
    if not restricted:
        scene.do("join_mailing_list", employee_id=scene.requester.id, list_id=wanted.id)
    scene.ticket("mailing_list", wanted.id, "declined" if restricted else "completed")
