"""Devices and software licenses."""

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState


def list_devices(world: WorldState, employee_id: str) -> Json:
    """List an employee's company devices, and those on order for them."""
    whose = world.employees.get(employee_id).id
    devices = [{**each, "model": world.models.get(each.model_id)} for each in world.devices.where(employee_id=whose)]
    return {"devices": devices, "on_order": world.device_orders.where(employee_id=whose)}


def list_device_models(world: WorldState) -> list[Row]:
    """List the models of laptops, phones and tablets, with their grade and whether they are in stock."""
    return world.models.where()


def lock_device(world: WorldState, device_id: str) -> Row:
    """Lock a device remotely. Its data is kept."""
    return world.devices.update(device_id, locked=True)


def wipe_device(world: WorldState, device_id: str) -> Row:
    """Erase a device remotely. This cannot be undone, and does not lock it."""
    return world.devices.update(device_id, wiped=True)


def recall_device(world: WorldState, device_id: str) -> Row:
    """Have a courier collect a device and bring it back to IT."""
    return world.devices.update(device_id, recalled=True)


def order_device(world: WorldState, employee_id: str, model_id: str) -> Row:
    """Send an employee a new device."""
    if not (model := world.models.get(model_id)).in_stock:
        raise Refusal(f"The {model.name} is out of stock.")
    return world.device_orders.insert(employee_id=world.employees.get(employee_id).id, model_id=model.id)


def list_software(world: WorldState) -> list[Json]:
    """List the software catalog: security review, price of a license, seats, and the licenses that take them up."""
    return [{**each, "licenses": world.licenses.where(software_id=each.id)} for each in world.software.where()]


def list_licenses(world: WorldState, employee_id: str) -> list[Row]:
    """List the software licenses that an employee holds."""
    return world.licenses.where(employee_id=world.employees.get(employee_id).id)


def assign_license(world: WorldState, employee_id: str, software_id: str) -> Row:
    """Give an employee a free seat of some software."""
    software = world.software.get(software_id)
    link = {"employee_id": world.employees.get(employee_id).id, "software_id": software.id}
    if world.licenses.count(**link):
        raise Refusal(f"They already have a license for {software.name}.")
    if world.licenses.count(software_id=software.id) >= software.seats:
        raise Refusal(f"Every seat of {software.name} is taken.")
    return world.licenses.insert(**link)


def release_license(world: WorldState, license_id: str) -> Json:
    """Take a license from its holder, which frees the seat."""
    return {"released": world.licenses.delete(license_id)}
