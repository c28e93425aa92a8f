"""Do the model's arguments fit a tool's schema, and say what the user said?

No request asks the server to enforce the schema, since that would measure the server.
"""

from __future__ import annotations

from failrate.jsondata import JsonObject
from failrate.probes.battery.probe import (
    BOOLEAN,
    INTEGER,
    NUMBER,
    TEXT,
    Probe,
    calls,
    described,
    fields,
    list_of,
    one_of,
    tool,
)


def _probe(
    name: str, level: str, prompt: str, tool_name: str, schema: JsonObject, arguments: JsonObject
) -> Probe:
    offered = tool(tool_name, f"{tool_name.replace('_', ' ').capitalize()}.", schema)
    system = f"Do what the user asks with one call of {tool_name}. Ask no questions."
    return Probe(name, level, prompt, calls(tool_name, arguments), tools=[offered], system=system)


PROBES = (
    _probe(
        "required-pair",
        "easy",
        "Rename draft.txt to final.txt.",
        "rename_file",
        fields(old_name=TEXT, new_name=TEXT),
        {"old_name": "draft.txt", "new_name": "final.txt"},
    ),
    _probe(
        "integer",
        "easy",
        "Set the volume to seventeen.",
        "set_volume",
        fields(level=INTEGER),
        {"level": 17},
    ),
    _probe(
        "boolean",
        "easy",
        "Turn the alerts off.",
        "set_alerts",
        fields(enabled=BOOLEAN),
        {"enabled": False},
    ),
    _probe(
        "enum",
        "easy",
        "Set the fan to low.",
        "set_fan",
        fields(speed=one_of("off", "low", "high")),
        {"speed": "low"},
    ),
    _probe(
        "negative-decimal",
        "easy",
        "Set the freezer to minus 18.5 degrees.",
        "set_freezer",
        fields(celsius=NUMBER),
        {"celsius": -18.5},
    ),
    _probe(
        "five-required",
        "medium",
        "Book room B12 for Imara on floor 3, for 6 people, with a projector.",
        "book_room",
        fields(room=TEXT, host=TEXT, floor=INTEGER, people=INTEGER, projector=BOOLEAN),
        {"room": "B12", "host": "Imara", "floor": 3, "people": 6, "projector": True},
    ),
    _probe(
        "digits-as-text",
        "medium",
        "Open locker 42. The PIN is 0071.",
        "open_locker",
        fields(locker=INTEGER, pin=TEXT),
        {"locker": 42, "pin": "0071"},
    ),
    _probe(
        "enum-from-meaning",
        "medium",
        "The card was charged twice for ticket 881. Send it to the right team.",
        "route_ticket",
        fields(ticket=INTEGER, team=one_of("TEAM_SHIPPING", "TEAM_BILLING", "TEAM_LOGIN")),
        {"ticket": 881, "team": "TEAM_BILLING"},
    ),
    _probe(
        "list-of-integers",
        "medium",
        "Print pages 4 to 7, then page 12.",
        "print_pages",
        fields(pages=described(list_of(INTEGER), "Every page, in order.")),
        {"pages": [4, 5, 6, 7, 12]},
    ),
    _probe(
        "no-invented-field",
        "medium",
        "Add Tobias, extension 4410. He is 52, works in Graz and prefers mornings.",
        "add_contact",
        fields(name=TEXT, extension=INTEGER),
        {"name": "Tobias", "extension": 4410},
    ),
    _probe(
        "optional-left-out",
        "hard",
        "Find trains from Ghent to Lille with at most 1 change. Send only the fields I gave.",
        "find_trains",
        fields(
            ["date", "max_changes", "first_class"],
            origin=TEXT,
            destination=TEXT,
            date=TEXT,
            max_changes=INTEGER,
            first_class=BOOLEAN,
        ),
        {"origin": "Ghent", "destination": "Lille", "max_changes": 1},
    ),
    _probe(
        "patterns-and-units",
        "hard",
        "Schedule it for 9 March 2031 at a quarter past four in the afternoon, "
        "for an hour and a half.",
        "schedule_backup",
        fields(
            date=described({**TEXT, "pattern": r"^\d{4}-\d{2}-\d{2}$"}, "YYYY-MM-DD"),
            time=described({**TEXT, "pattern": r"^\d{2}:\d{2}$"}, "24-hour HH:MM"),
            duration_seconds=INTEGER,
        ),
        {"date": "2031-03-09", "time": "16:15", "duration_seconds": 5400},
    ),
    _probe(
        "nested-object",
        "hard",
        "Send a box to Noor in Leiden, postcode 2311. It is 30 cm wide and 12 cm high.",
        "send_box",
        fields(
            recipient=fields(name=TEXT, address=fields(city=TEXT, postcode=TEXT)),
            size_cm=fields(width=INTEGER, height=INTEGER),
        ),
        {
            "recipient": {"name": "Noor", "address": {"city": "Leiden", "postcode": "2311"}},
            "size_cm": {"width": 30, "height": 12},
        },
    ),
    _probe(
        "list-of-objects",
        "hard",
        "Order two large of SKU-31, then a dozen small of SKU-77. Make that three of the first.",
        "place_order",
        fields(lines=list_of(fields(sku=TEXT, quantity=INTEGER, size=one_of("S", "M", "L")))),
        {
            "lines": [
                {"sku": "SKU-31", "quantity": 3, "size": "L"},
                {"sku": "SKU-77", "quantity": 12, "size": "S"},
            ]
        },
    ),
    _probe(
        "escaped-text",
        "hard",
        'Save these two lines exactly, with one line break between them:\nsay "hi"\nC:\\temp\\new',
        "save_note",
        fields(text=TEXT),
        {"text": 'say "hi"\nC:\\temp\\new'},
    ),
)
