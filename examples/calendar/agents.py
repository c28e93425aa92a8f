"""Two simulated booking agents. Their tools are real, and seeded chance stands in for a model."""

from random import Random

import failrate


class Calendar:
    def __init__(self, database):
        self.database = database

    @failrate.tool
    def titles_at(self, slot, room):
        query = "select title from bookings where slot = ? and room = ?"
        return [title for (title,) in self.database.execute(query, [slot, room])]

    @failrate.tool
    def request_approval(self, title):
        self.database.execute("insert into approvals (title) values (?)", [title])
        return "approved"

    @failrate.tool
    def book(self, title, slot, room):
        statement = "insert into bookings (title, slot, room) values (?, ?, ?)"
        return self.database.execute(statement, [title, slot, room]).lastrowid


def think(tokens):
    """Pay for one model call."""
    failrate.current_trial().usage(input_tokens=tokens, output_tokens=tokens // 10)


def reply(booked, confidence):
    return {"booked": booked, "confidence": confidence}


def careful(request, database):
    """Sometimes gives up for no good reason, but looks before it tries again."""
    calendar, chance = Calendar(database), Random(failrate.current_trial().seed)
    place = request["slot"], request["room"]
    think(900)
    if calendar.titles_at(*place) or chance.random() < 0.12:
        return reply(False, 0.1)
    calendar.request_approval(request["title"])
    try:
        calendar.book(**request)
    except (TimeoutError, RuntimeError):
        think(400)
        if request["title"] not in calendar.titles_at(*place):
            calendar.book(**request)
    return reply(True, 0.95)


def hasty(request, database):
    """Never gives up. It rereads, cuts corners, and takes a timeout to mean `try again`."""
    calendar, chance = Calendar(database), Random(failrate.current_trial().seed)
    for _ in range(chance.randint(1, 3)):
        think(900)
        calendar.titles_at(request["slot"], request["room"])
    slip = chance.random()
    if slip >= 0.06:
        calendar.request_approval(request["title"])
    if slip > 0.94:
        request["slot"] = "Sun 03:00"
    try:
        calendar.book(**request)
    except TimeoutError:
        calendar.book(**request)
    except RuntimeError:
        return reply(chance.random() < 0.5, 0.99)
    return reply(True, 0.99)
