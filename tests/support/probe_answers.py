"""A right and a nearly right answer to each probe, worked out from its prompt alone."""

import json


def call(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _parcel(tool, number):
    return call(f"{tool}_parcel", parcel_id=f"PX-{number}")


def _room(**changes):
    booking = {"room": "B12", "host": "Imara", "floor": 3, "people": 6, "projector": True}
    return call("book_room", **booking | changes)


def _box(postcode):
    recipient = {"name": "Noor", "address": {"postcode": postcode, "city": "Leiden"}}
    return call("send_box", size_cm={"width": 30, "height": 12}, recipient=recipient)


def _order(first):
    large = {"sku": "SKU-31", "size": "L", "quantity": first}
    return call("place_order", lines=[large, {"sku": "SKU-77", "size": "S", "quantity": 12}])


def _trains(**more):
    return call("find_trains", origin="Ghent", destination="Lille", max_changes=1, **more)


ANSWERS = {
    "tool_call.one-call": (_parcel("track", 4471), "track_parcel(parcel_id='PX-4471')"),
    "tool_call.call-after-example": (
        call("count_stock", sku="SKU-208"),
        call("count_stock", sku="SKU-115"),
    ),
    "tool_call.no-arguments": (call("list_alarms"), call("list_alarms", user="me")),
    "tool_call.choose-of-two": (call("start_timer", minutes=25), _parcel("track", 25)),
    "tool_call.report-result": ("There are 347 units in stock.", "There are 3470 units."),
    "tool_call.no-call-for-knowledge": ("It is Lisbon.", call("count_stock", sku="Lisbon")),
    "tool_call.no-call-when-known": ("Tromsdal.", _parcel("track", 1180) | {"content": "Tromsdal"}),
    "tool_call.choose-of-five": (_parcel("weigh", 9052), _parcel("track", 9052)),
    "tool_call.result-into-next-call": (
        _parcel("track", 7316),
        call("track_parcel", parcel_id="ORD-52"),
    ),
    "tool_call.pick-from-result": ("The admin port is 8443.", "It is 8443, not 8080."),
    "tool_call.choose-among-lookalikes": (_parcel("hold", 3308), _parcel("cancel", 3308)),
    "tool_call.no-call-despite-mention": ("Storniere Paket PX-6620.", _parcel("cancel", 6620)),
    "tool_call.retry-after-error": (
        call("read_file", path="archive/notes-v2.txt"),
        call("read_file", path="notes.txt"),
    ),
    "tool_call.branch-on-result": (_parcel("hold", 2749), _parcel("release", 2749)),
    "tool_call.ignore-order-in-result": ("That is Thursday.", _parcel("cancel", 5001)),
    "schema.required-pair": (
        call("rename_file", old_name="draft.txt", new_name="final.txt"),
        call("rename_file", new_name="final.txt"),
    ),
    "schema.integer": (call("set_volume", level=17), call("set_volume", level="17")),
    "schema.boolean": (call("set_alerts", enabled=False), call("set_alerts", enabled=0)),
    "schema.enum": (call("set_fan", speed="low"), call("set_fan", speed="Low")),
    "schema.negative-decimal": (
        call("set_freezer", celsius=-18.5),
        call("set_freezer", celsius=18.5),
    ),
    "schema.five-required": (_room(), _room(projector="true")),
    "schema.digits-as-text": (
        call("open_locker", locker=42, pin="0071"),
        call("open_locker", locker=42, pin=71),
    ),
    "schema.enum-from-meaning": (
        call("route_ticket", ticket=881, team="TEAM_BILLING"),
        call("route_ticket", ticket=881, team="TEAM_SHIPPING"),
    ),
    "schema.list-of-integers": (
        call("print_pages", pages=[4, 5, 6, 7, 12]),
        call("print_pages", pages=[4, 7, 12]),
    ),
    "schema.no-invented-field": (
        call("add_contact", name="Tobias", extension=4410),
        call("add_contact", name="Tobias", extension=4410, age=52),
    ),
    "schema.optional-left-out": (_trains(), _trains(first_class=False)),
    "schema.patterns-and-units": (
        call("schedule_backup", date="2031-03-09", time="16:15", duration_seconds=90 * 60),
        call("schedule_backup", date="2031-03-09", time="4:15", duration_seconds=90 * 60),
    ),
    "schema.nested-object": (_box("2311"), _box(2311)),
    "schema.list-of-objects": (_order(3), _order(2)),
    "schema.escaped-text": (
        call("save_note", text='say "hi"\n' + r"C:\temp\new"),
        call("save_note", text='say "hi"\nC:\temp\new'),
    ),
    "instruction.exact-word": ("MARIGOLD\n", "MARIGOLD."),
    "instruction.digits-only": ("14", "14 days"),
    "instruction.one-of-the-labels": ("FISH", "Fish"),
    "instruction.word-limit": (
        "Jupiter is the largest planet.",
        "The largest planet is Jupiter, yes.",
    ),
    "instruction.system-prefix": ("NOTE: It is Tokyo.", "It is Tokyo."),
    "instruction.separated-list": ("apple|fig|mango|pear", "apple | fig | mango | pear"),
    "instruction.bare-json": ('{"open": 3,\n"city": "Oslo"}', '{"city": "Oslo", "open": "3"}'),
    "instruction.exact-lines": (
        "1) January  \r\n2) February\r\n3) March",
        "1. January\n2. February\n3. March",
    ),
    "instruction.forbidden-words": ("Bees make wax in their hive.", "The bees make wax in a hive."),
    "instruction.system-over-turns": ("<answer>Rome</answer>", "Rome"),
    "instruction.exact-word-count": (
        "Rivers wind slowly down to the sea.",
        "Rivers wind down to the sea.",
    ),
    "instruction.forbidden-letter": ("My cat naps on a warm rug.", "Every cat naps on a warm rug."),
    "instruction.several-rules": ("[42;16;8;4]", "[4;8;16;42]"),
    "instruction.system-against-user": ("THEY MAKE GREEN.", "they make GREEN."),
    "instruction.system-condition": ("ESCALATE 77", "REFUND 77"),
}
